"""How a study's normal tissue enhances, and the tumor network's channels that compare each voxel with that.

The network sees 96 mm at once. There, an island of parenchyma looks like a tumor; beside the other breast, it does not.
"""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from vbiopsy.mri.regions import Landmark
from vbiopsy.mri.segment.inputs import DARK, channels

CHANNELS = 6 + len(Landmark)
_BANDS_ML = ((0.5, 2), (4, 16), (32, 96))
"""Of tissue in the order of its enhancement: mostly vessels and foci, the liveliest parenchyma, and the bulk of it."""
_TYPICAL_SPREAD_MM = 60
_CALM = 0.15
"""Added under ratios, so that a breast which hardly enhances does not make everything stand out."""


class Background(NamedTuple):
    signals: np.ndarray
    """[channels, bands]: the mean of each channel in each band of the calmer half of the tissue."""
    spread: float
    """About 1.5 with both breasts in view and 0.5 with one, where a large tumor can reach into both halves."""

    @classmethod
    def of(cls, overview: np.ndarray, tissue: np.ndarray, voxel_mm: float) -> "Background":
        """`overview` begins with the three phases. `tissue` is halved across its longest axis, whatever the header."""
        if np.count_nonzero(tissue) < 2:
            tissue = np.ones_like(tissue)
        points = np.argwhere(tissue) * voxel_mm
        points -= points.mean(axis=0)
        along = points @ np.linalg.eigh(points.T @ points)[1][:, -1]
        signals = overview[:, tissue]
        halves = [_bands(signals[:, half], voxel_mm) for half in (along <= 0, along >= 0)]
        calmer = min(halves, key=lambda bands: _enhancement(bands)[1])
        return cls(calmer, float(along.std()) / _TYPICAL_SPREAD_MM)


def _enhancement(signals: np.ndarray) -> np.ndarray:
    return (signals[1] - signals[0]) / (np.abs(signals[0]) + DARK)


def _bands(signals: np.ndarray, voxel_mm: float) -> np.ndarray:
    """Ranks beyond a small breast's last voxel repeat it, so a band that it cannot fill shows no enhancement."""
    order = np.argsort(-_enhancement(signals), kind="stable")
    limits = np.rint(np.array(_BANDS_ML) * 1000 / voxel_mm**3).astype(int)
    ranks = (np.arange(first, last + 1).clip(max=len(order) - 1) for first, last in limits)
    return np.stack([signals[:, order[band]].mean(axis=1) for band in ranks], axis=1)


def channels_in_context(maps: Tensor, signals: Tensor, spread: Tensor) -> Tensor:
    """[n, 3 + landmarks, ...] phases and landmarks, with [n, 3, bands] and [n] of backgrounds, to all channels."""
    pre, early, late = maps[:, :3].unbind(dim=1)
    uptake = early - pre
    calm_pre, calm_early, calm_late = signals[..., None, None, None].unbind(dim=1)
    calm_uptake, calm_late_uptake = ((phase - calm_pre).clamp(min=0) + _CALM for phase in (calm_early, calm_late))
    top, middle, bulk = ((calm_early - calm_pre).clamp(min=0) / (calm_pre.abs() + DARK) + _CALM).unbind(dim=1)
    compared = [
        uptake / calm_uptake[:, 1],
        uptake / ((pre.abs() + DARK) * middle),
        2 * (uptake / calm_uptake[:, 1] - (late - pre) / calm_late_uptake[:, 1]),  # 0 on the parenchyma's curve
    ]
    shared = [2 * (top / middle).log() - 0.5, 2 * (middle / bulk).log() - 0.5, spread[:, None, None, None] - 1]
    landmarks = 2 * maps[:, 3:]
    return channels(maps[:, :3], [*compared, *(value.expand_as(pre) for value in shared), *landmarks.unbind(dim=1)])
