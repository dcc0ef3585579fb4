"""Gray level dependence matrix: each voxel with those neighbors whose level is within `gldm_a` of its own."""

import numpy as np

from vbiopsy.radiomics.features.size_matrix import size_statistics
from vbiopsy.radiomics.kernel import kernel
from vbiopsy.radiomics.sample import Sample


def features(sample: Sample) -> dict[str, float]:
    tolerance = min(sample.options.gldm_a, sample.n_levels)
    counts = _count_dependences(sample.grid, sample.region.voxels, sample.region.steps, tolerance, sample.n_levels)
    groups = size_statistics(counts[None], sizes=np.arange(1, len(counts) + 1))
    return {
        "SmallDependenceEmphasis": groups.small,
        "LargeDependenceEmphasis": groups.large,
        "LowGrayLevelEmphasis": groups.low,
        "HighGrayLevelEmphasis": groups.high,
        "SmallDependenceLowGrayLevelEmphasis": groups.small_low,
        "SmallDependenceHighGrayLevelEmphasis": groups.small_high,
        "LargeDependenceLowGrayLevelEmphasis": groups.large_low,
        "LargeDependenceHighGrayLevelEmphasis": groups.large_high,
        "GrayLevelNonUniformity": groups.level_nonuniformity,
        "DependenceNonUniformity": groups.size_nonuniformity,
        "DependenceNonUniformityNormalized": groups.size_nonuniformity_normalized,
        "GrayLevelVariance": groups.level_variance,
        "DependenceVariance": groups.size_variance,
        "DependenceEntropy": groups.entropy,
    }


@kernel
def _count_dependences(
    grid: np.ndarray, voxels: np.ndarray, steps: np.ndarray, tolerance: int, n_levels: int
) -> np.ndarray:
    # Sweeping the whole grid in 16-bit vectors is faster than visiting the region's voxels one by one.
    first, last = voxels[0], voxels[-1] + 1
    own, alpha = grid[first:last], np.uint16(tolerance)
    dependent = np.zeros(len(own), np.uint16)
    for step in steps:
        ahead, behind = grid[first + step :], grid[first - step :]
        for n in range(len(own)):
            dependent[n] += _depends(ahead[n], own[n], alpha) + _depends(behind[n], own[n], alpha)
    counts = np.zeros((2 * len(steps) + 1, n_levels + 1), np.int32)
    for voxel in voxels:
        counts[dependent[voxel - first], grid[voxel]] += 1
    return counts[:, 1:].copy()


@kernel
def _depends(neighbor: np.uint16, level: np.uint16, alpha: np.uint16) -> np.uint16:
    return np.uint16((np.uint16(max(neighbor, level) - min(neighbor, level)) <= alpha) & (neighbor != 0))
