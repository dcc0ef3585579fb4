"""How well a mask matches the true one."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from vbiopsy.mri.grid import bounds

ON_TUMOR_SHARE = 0.5


@dataclass(frozen=True)
class Accuracy:
    dice: float
    hd95_mm: float
    """The larger of the two directed 95th percentiles of surface distance; NaN if nothing was found."""
    on_tumor_share: float
    """How much of the mask lies in the true tumor."""

    @property
    def took_tumor(self) -> bool:
        return self.on_tumor_share >= ON_TUMOR_SHARE


def measure_accuracy(found: np.ndarray, truth: np.ndarray, spacing: np.ndarray) -> Accuracy:
    if not found.any():
        return Accuracy(0.0, float("nan"), on_tumor_share=0.0)
    window = bounds(found | truth)
    found, truth = found[window], truth[window]
    shared, size = np.count_nonzero(found & truth), np.count_nonzero(found)
    first, second = (np.argwhere(mask & ~ndimage.binary_erosion(mask)) * spacing for mask in (found, truth))
    hd95_mm = max(np.percentile(KDTree(a).query(b)[0], 95) for a, b in ((first, second), (second, first)))
    dice = 2 * shared / (size + np.count_nonzero(truth))
    return Accuracy(float(dice), float(hd95_mm), float(shared / size))
