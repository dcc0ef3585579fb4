"""Numbered simulated studies for a segmenter. The streams share no study, whatever the seed."""

import numpy as np
import SimpleITK as sitk

from vbiopsy.mri.study import Study
from vbiopsy.simulate.mri.studies import Phantom, simulate_varied_study, varied_phantom

_TRAINING, _HELD_OUT, _CLOSE_LOOK, _ANATOMY = 1, 2, 3, 4
_MOST_LESIONS = 28
_EASIER_STUDIES = 120
"""Strong parenchyma and crowds of small lesions come once a network has learnt what a tumor looks like."""


def training_phantom(seed: int, index: int) -> Phantom:
    """At a scanner's resolution, and mostly with many lesions, since a lesion costs far less than a body."""
    rng = np.random.default_rng([_TRAINING, seed, index])
    if index < _EASIER_STUDIES:
        return varied_phantom(rng, voxel_mm=rng.uniform(1.5, 2.0), lesions=int(rng.integers(1, 5)), hard=False)
    hard = rng.random() < 0.45
    lesions = rng.integers(_MOST_LESIONS + 1) if hard or rng.random() < 0.6 else rng.integers(3)
    return varied_phantom(rng, voxel_mm=None, lesions=int(lesions), hard=hard)


def anatomy_phantom(seed: int, index: int) -> Phantom:
    """On coarse voxels, which are cheap, and fine enough for the anatomy network."""
    rng = np.random.default_rng([_ANATOMY, seed, index])
    return varied_phantom(rng, voxel_mm=rng.uniform(1.75, 2.2), lesions=int(rng.integers(8)), hard=rng.random() < 0.3)


def close_look_phantom(seed: int, index: int) -> Phantom:
    """Mostly hard, since it is there that the tumor network leaves small lesions in doubt."""
    rng = np.random.default_rng([_CLOSE_LOOK, seed, index])
    return varied_phantom(rng, voxel_mm=None, lesions=int(rng.integers(4, _MOST_LESIONS + 1)), hard=rng.random() < 0.6)


def held_out_study(seed: int, index: int, *, hard: bool) -> tuple[Study, sitk.Image]:
    """One lesion, at a scanner's resolution."""
    return simulate_varied_study(np.random.default_rng([_HELD_OUT, seed, index, hard]), hard=hard)
