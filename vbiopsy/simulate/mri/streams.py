"""Numbered simulated studies for a segmenter. The streams share no study, whatever the seed."""

import numpy as np
import SimpleITK as sitk

from vbiopsy.mri.study import Study
from vbiopsy.simulate.mri.studies import Phantom, simulate_varied_study, varied_phantom

_TRAINING, _HELD_OUT, _SECOND_LOOK = 1, 2, 3
_EASIER_STUDIES = 240
"""Strong parenchyma comes more often once a network has learnt what a tumor looks like."""


def training_phantom(seed: int, index: int) -> Phantom:
    """Simulated near the network's own resolution, which is cheap. A lesion costs far less than a body."""
    rng = np.random.default_rng([_TRAINING, seed, index])
    hard = rng.random() < (0.12 if index < _EASIER_STUDIES else 0.3)
    lesions = rng.integers(4, 13) if hard else rng.choice([0, 1, 1, 2, 3, 4, 6, 8])
    return varied_phantom(rng, voxel_mm=rng.uniform(1.75, 2.2), lesions=int(lesions), hard=hard)


def second_look_phantom(seed: int, index: int) -> Phantom:
    """Mostly with one lesion, as a patient has. Some have none, or the likeliest thing would always seem a tumor."""
    rng = np.random.default_rng([_SECOND_LOOK, seed, index])
    lesions = rng.choice(4, p=[0.14, 0.56, 0.15, 0.15])
    return varied_phantom(rng, voxel_mm=rng.uniform(1.6, 2.0), lesions=int(lesions), hard=rng.random() < 0.6)


def held_out_study(seed: int, index: int, *, hard: bool) -> tuple[Study, sitk.Image]:
    """One lesion, at a scanner's resolution."""
    return simulate_varied_study(np.random.default_rng([_HELD_OUT, seed, index, hard]), hard=hard)
