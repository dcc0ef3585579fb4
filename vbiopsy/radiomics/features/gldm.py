"""Gray level dependence matrix: each voxel with those neighbors whose level is within `gldm_a` of its own."""

import numpy as np

from vbiopsy.radiomics.features.distributions import mean_over_directions
from vbiopsy.radiomics.features.size_matrix import SizeMatrix
from vbiopsy.radiomics.kernel import kernel
from vbiopsy.radiomics.sample import Sample


def features(sample: Sample) -> dict[str, float]:
    tolerance = min(sample.options.gldm_a, sample.n_levels)
    counts = _count_dependences(sample.grid, sample.region.voxels, sample.region.steps, tolerance, sample.n_levels)
    groups = SizeMatrix(counts[None], sizes=np.arange(1, counts.shape[1] + 1))
    return mean_over_directions(
        {
            "SmallDependenceEmphasis": groups.emphasis(size=-2),
            "LargeDependenceEmphasis": groups.emphasis(size=2),
            "LowGrayLevelEmphasis": groups.emphasis(level=-2),
            "HighGrayLevelEmphasis": groups.emphasis(level=2),
            "SmallDependenceLowGrayLevelEmphasis": groups.emphasis(size=-2, level=-2),
            "SmallDependenceHighGrayLevelEmphasis": groups.emphasis(size=-2, level=2),
            "LargeDependenceLowGrayLevelEmphasis": groups.emphasis(size=2, level=-2),
            "LargeDependenceHighGrayLevelEmphasis": groups.emphasis(size=2, level=2),
            "GrayLevelNonUniformity": groups.level_uniformity * groups.total,
            "DependenceNonUniformity": groups.size_uniformity * groups.total,
            "DependenceNonUniformityNormalized": groups.size_uniformity,
            "GrayLevelVariance": groups.level_variance,
            "DependenceVariance": groups.size_variance,
            "DependenceEntropy": groups.entropy,
        }
    )


@kernel
def _count_dependences(
    grid: np.ndarray, voxels: np.ndarray, steps: np.ndarray, tolerance: int, n_levels: int
) -> np.ndarray:
    # Sweeping the whole grid in 16-bit vectors is faster than visiting the region's voxels one by one.
    first, last = voxels[0], voxels[-1] + 1
    own, alpha = grid[first:last], np.int16(tolerance)
    dependent = np.zeros(len(own), np.int16)
    for step in steps:
        ahead, behind = grid[first + step :], grid[first - step :]
        for n in range(len(own)):
            low, high = max(np.int16(own[n] - alpha), np.int16(1)), np.int16(own[n] + alpha)
            dependent[n] += ((ahead[n] >= low) & (ahead[n] <= high)) + ((behind[n] >= low) & (behind[n] <= high))
    counts = np.zeros((n_levels, 2 * len(steps) + 1), np.int32)
    for voxel in voxels:
        counts[grid[voxel] - 1, dependent[voxel - first]] += 1
    return counts
