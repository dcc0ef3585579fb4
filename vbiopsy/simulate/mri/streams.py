"""Numbered simulated studies for a segmenter. The streams share no study, whatever the seed."""

import numpy as np
import SimpleITK as sitk

from vbiopsy.mri.study import Study
from vbiopsy.simulate.mri.studies import simulate_varied_study

_TRAINING, _HELD_OUT = 1, 2
_EASIER_STUDIES = 480
"""Strong parenchyma comes more often once a network has learnt what a tumor looks like."""


def training_study(seed: int, index: int) -> tuple[Study, sitk.Image]:
    """Simulated near the network's own resolution, which is cheap, and with up to four lesions to learn from."""
    rng = np.random.default_rng([_TRAINING, seed, index])
    hard_share = 0.12 if index < _EASIER_STUDIES else 0.3
    voxel_mm, lesions, hard = rng.uniform(1.75, 2.2), rng.integers(1, 5), rng.random() < hard_share
    return simulate_varied_study(rng, voxel_mm=voxel_mm, lesions=int(lesions), hard=hard)


def held_out_study(seed: int, index: int, *, hard: bool) -> tuple[Study, sitk.Image]:
    """One lesion, at a scanner's resolution."""
    return simulate_varied_study(np.random.default_rng([_HELD_OUT, seed, index, hard]), hard=hard)
