"""From everything that a segmenter marked to one tumor: the likeliest lesion and its near satellites."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import logit

from vbiopsy.mri.grid import Grid, bounds, widen

MIN_LESION_MM3 = 20.0
"""A ball of 3.4 mm. Anything smaller is a speck."""
CORE_MM3 = 100.0
VOLUME_WEIGHT = 0.1
"""Log odds for each factor of e in volume. Of two equally convincing lesions, the larger is the index tumor."""
SURE = 0.99
"""Confidence above this counts no further."""


@dataclass(frozen=True)
class Lesion:
    volume_mm3: float
    center_mm: tuple[float, ...]
    """In LPS patient coordinates."""
    confidence: float
    """The mean over its core: its surest `CORE_MM3`, or its surest quarter if that is less."""

    @property
    def evidence(self) -> float:
        """For its being the tumor, on the scale of log odds."""
        return float(logit(min(self.confidence, SURE)) + VOLUME_WEIGHT * np.log(self.volume_mm3 / 1000))


@dataclass(frozen=True, eq=False)
class Lesions:
    grid: Grid
    labels: np.ndarray
    by_label: dict[int, Lesion]

    @classmethod
    def of(cls, confidence: np.ndarray, grid: Grid) -> "Lesions":
        """The connected parts of a segmenter's answer, without the specks."""
        labels, count = ndimage.label(confidence > 0, np.ones((3, 3, 3)))
        voxels = np.nonzero(labels)
        sizes, *moments = (np.bincount(labels[voxels], weights, count + 1) for weights in (None, *voxels))
        values = np.split(confidence[voxels][np.argsort(labels[voxels], kind="stable")], sizes.cumsum()[:-1])
        by_label = {
            int(label): Lesion(
                float(sizes[label] * grid.voxel_mm3),
                tuple(grid.points(np.array([moment[label] for moment in moments]) / sizes[label]).tolist()),
                _core_mean(values[label], grid.voxel_mm3),
            )
            for label in np.flatnonzero(sizes * grid.voxel_mm3 >= MIN_LESION_MM3)
        }
        return cls(grid, labels, by_label)

    def ranked(self) -> list[int]:
        """Labels, with the one most likely to be the tumor first."""
        return sorted(self.by_label, key=lambda label: self.by_label[label].evidence, reverse=True)

    def near(self, label: int, distance_mm: float) -> set[int]:
        """That lesion, and those with a voxel within `distance_mm` of one of its own."""
        window = widen(bounds(self.labels == label), distance_mm / self.grid.spacing, self.grid.shape)
        around = self.labels[window]
        reached = ndimage.distance_transform_edt(around != label, self.grid.spacing) <= distance_mm
        return set(np.unique(around[reached]).tolist()) & set(self.by_label)


def _core_mean(confidences: np.ndarray, voxel_mm3: float) -> float:
    """One sure voxel cannot carry a lesion, nor a soft edge sink it."""
    count = math.ceil(min(CORE_MM3 / voxel_mm3, len(confidences) / 4))
    return float(np.partition(confidences, -count)[-count:].mean())
