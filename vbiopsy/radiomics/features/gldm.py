"""Gray level dependence matrix: each voxel with those neighbors whose level is within `gldm_a` of its own."""

import numpy as np

from vbiopsy.core.kernel import kernel
from vbiopsy.radiomics.features.size_matrix import size_statistics
from vbiopsy.radiomics.region import Batch
from vbiopsy.radiomics.sample import Sample


def features(sample: Sample) -> dict[str, float]:
    region, tolerance = sample.region, min(sample.options.gldm_a, sample.n_levels)
    dependent = np.zeros(len(sample.grid), np.uint16)
    for steps in region.neighbor_batches:
        _add_dependents(sample.grid, region.voxels, steps, tolerance, dependent)
    counts = np.zeros((2 * len(region.steps) + 1, sample.n_levels), np.int32)
    _count_dependences(dependent, sample.levels, region.voxels, counts)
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
def _add_dependents(grid: np.ndarray, voxels: np.ndarray, steps: Batch, tolerance: int, dependent: np.ndarray) -> None:
    # Sweeping the whole grid in 16-bit vectors is faster than visiting the region's voxels one by one.
    alpha, itself = np.uint16(tolerance), 0
    for step in steps:
        itself += step == 0  # the filling of a batch
    for cell in range(np.uint64(voxels[0]), np.uint64(voxels[-1] + 1)):
        lowest = np.uint16(max(grid[cell], np.uint16(alpha + 1)) - alpha)  # never 0, which is outside the region
        width = np.uint16(grid[cell] + alpha - lowest)
        count = np.uint16(dependent[cell] - itself)
        for d in range(len(steps)):
            above_lowest = np.uint16(grid[cell + np.uint64(steps[d])] - lowest)  # a lower level wraps around
            count = np.uint16(count + (above_lowest <= width))
        dependent[cell] = count


@kernel
def _count_dependences(dependent: np.ndarray, levels: np.ndarray, voxels: np.ndarray, counts: np.ndarray) -> None:
    """`counts[k, i - 1]` voxels of level i have k dependent neighbors."""
    for n in range(len(voxels)):
        counts[dependent[voxels[n]], np.uint16(levels[n] - 1)] += 1
