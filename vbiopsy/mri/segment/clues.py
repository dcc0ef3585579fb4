"""What the second look knows of each voxel that could be tumor: its surroundings, and the rest of the breasts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.special import expit

LEAST_LOGIT = -4.0
COUNT = 43
_BACKGROUND_ML = np.array([0.25, 1, 4, 16, 64, 256])
_DARK = 0.1


@dataclass(frozen=True, eq=False)
class Clues:
    voxels: tuple[np.ndarray, ...]
    values: np.ndarray
    """[voxels, COUNT]. The first is the U-Net's logit."""

    @classmethod
    def of(cls, phases: np.ndarray, logits: np.ndarray, breast: np.ndarray, voxel_mm: float) -> "Clues":
        """From the coarse phases, and the U-Net's answer and the breast region on their grid."""
        voxels = np.nonzero(logits > LEAST_LOGIT)
        at: Any = (slice(None), *voxels)
        pre, early, late = phases
        signals = np.stack([pre, early - pre, late - early])
        probability = expit(logits)
        columns = [logits[voxels], ndimage.maximum_filter(logits, 5)[voxels], *_kinetics(signals[at])]
        blurred = _box(signals, 3)
        columns += [*_kinetics(blurred[at]), *_kinetics(_box(blurred, 7)[at])]
        weighted = np.concatenate([probability[None], probability * signals])
        for side in 3, 7, 15:
            weighted = _box(weighted, side)
            share, *sums = weighted[at]
            columns += [np.log(share.clip(1e-5)), *_kinetics(np.stack(sums) / share.clip(1e-5))]
        background = _background(blurred[:, breast], voxel_mm)
        columns += [breast[voxels], *(np.full(len(voxels[0]), value) for value in background)]
        return cls(voxels, np.stack(columns, axis=1, dtype=np.float32))


def _box(volumes: np.ndarray, side: int) -> np.ndarray:
    return ndimage.uniform_filter(volumes, side, axes=(1, 2, 3))


def _kinetics(signals: np.ndarray) -> list[np.ndarray]:
    """The signal before contrast, its early rise, that as a share, and the later change as a share of the rise."""
    pre, uptake, change = signals
    ratios = uptake / (np.abs(pre) + _DARK), change / (np.abs(uptake) + _DARK)
    return [np.arcsinh(2 * values) for values in (pre, uptake, *ratios)]


def _background(signals: np.ndarray, voxel_mm: float) -> np.ndarray:
    """How much the most enhancing tissue enhances and then changes, for ever larger volumes of it."""
    _, _, enhancement, change = _kinetics(signals)
    order = np.argsort(-enhancement)
    counts = np.minimum(np.ceil(_BACKGROUND_ML * 1000 / voxel_mm**3).astype(int), len(order))
    changes = change[order].cumsum(dtype=np.float64)[counts - 1] / counts
    return np.array([*enhancement[order[counts - 1]], *changes, np.log(len(order) * voxel_mm**3 / 1e6)])
