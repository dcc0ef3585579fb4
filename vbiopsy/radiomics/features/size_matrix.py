"""The formulas that run lengths, zone sizes and dependences share."""

import numpy as np

from vbiopsy.radiomics.features.distributions import entropy, variance

_POWERS = np.array([0, 2, -2])[:, None]


class SizeMatrix:
    """`counts[direction, level - 1, column]` groups of voxels have gray level i and size j = `sizes[column]`.

    Every attribute has one value a direction.
    """

    def __init__(self, counts: np.ndarray, sizes: np.ndarray) -> None:
        i, j = np.arange(1.0, counts.shape[1] + 1), sizes.astype(float)
        self.total = counts.sum(axis=(1, 2))
        p = counts / self.total[:, None, None]
        p_level, p_size = p @ np.ones_like(j), np.ones_like(i) @ p
        self.entropy = entropy(p.reshape(len(p), len(i) * len(j)))
        self.level_variance, self.size_variance = variance(p_level, i), variance(p_size, j)
        self.level_uniformity, self.size_uniformity = np.vecdot(p_level, p_level), np.vecdot(p_size, p_size)
        self._emphases = i**_POWERS @ p @ (j**_POWERS).T

    def emphasis(self, level: int = 0, size: int = 0) -> np.ndarray:
        """Σ p(i, j) · i^level · j^size, for powers of -2, 0 and 2."""
        return self._emphases[:, level // 2, size // 2]
