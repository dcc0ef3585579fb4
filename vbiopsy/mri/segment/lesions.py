"""From everything that a segmenter marked to one tumor: the largest lesion and its near satellites."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from vbiopsy.mri.grid import Grid, bounds, widen

MIN_LESION_MM3 = 20.0
"""A ball of 3.4 mm. Anything smaller is a speck."""
CONFIDENCE_MARGIN = 0.02
"""A lesion this much less sure than the surest is not taken for the tumor, however large."""


@dataclass(frozen=True)
class Lesion:
    volume_mm3: float
    center_mm: tuple[float, ...]
    """In LPS patient coordinates."""
    confidence: float
    """That of its surest voxel."""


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
        peaks = np.zeros(count + 1, np.float32)
        np.maximum.at(peaks, labels[voxels], confidence[voxels])
        by_label = {
            int(label): Lesion(
                float(sizes[label] * grid.voxel_mm3),
                tuple(grid.points(np.array([moment[label] for moment in moments]) / sizes[label]).tolist()),
                float(peaks[label]),
            )
            for label in np.flatnonzero(sizes * grid.voxel_mm3 >= MIN_LESION_MM3)
        }
        return cls(grid, labels, by_label)

    def ranked(self) -> list[int]:
        """Labels, with the one most likely to be the tumor first."""
        surest = max((lesion.confidence for lesion in self.by_label.values()), default=0)

        def rank(label: int) -> tuple[bool, float]:
            return self.by_label[label].confidence >= surest - CONFIDENCE_MARGIN, self.by_label[label].volume_mm3

        return sorted(self.by_label, key=rank, reverse=True)

    def near(self, label: int, distance_mm: float) -> set[int]:
        """That lesion, and those with a voxel within `distance_mm` of one of its own."""
        window = widen(bounds(self.labels == label), distance_mm / self.grid.spacing, self.grid.shape)
        around = self.labels[window]
        reached = ndimage.distance_transform_edt(around != label, self.grid.spacing) <= distance_mm
        return set(np.unique(around[reached]).tolist()) & set(self.by_label)
