"""The formulas that run lengths, zone sizes and dependences share.

Each counts groups of voxels by their gray level i and their size j, and p(i, j) is the share of all groups.
"""

from typing import NamedTuple

import numpy as np

from vbiopsy.core.kernel import kernel, subroutine
from vbiopsy.radiomics.features.distributions import TIMES_LOG2


class SizeStatistics(NamedTuple):
    groups: float
    small: float
    large: float
    low: float
    high: float
    small_low: float
    small_high: float
    large_low: float
    large_high: float
    level_nonuniformity: float
    level_nonuniformity_normalized: float
    size_nonuniformity: float
    size_nonuniformity_normalized: float
    level_variance: float
    size_variance: float
    entropy: float


def size_statistics(counts: np.ndarray, sizes: np.ndarray) -> SizeStatistics:
    """The mean over directions. `counts[direction, column, i - 1]` groups have the size j = `sizes[column]`.

    Columns beyond the last size are not read.
    """
    means = np.zeros(len(SizeStatistics._fields))
    _mean_statistics(counts, sizes, means)
    return SizeStatistics._make(means.tolist())


@kernel
def _mean_statistics(counts: np.ndarray, sizes: np.ndarray, means: np.ndarray) -> None:
    for direction in range(len(counts)):
        for n, value in enumerate(_statistics(counts[direction], sizes)):
            means[n] += value
    for n in range(len(means)):
        means[n] /= len(counts)


@subroutine
def _statistics(counts: np.ndarray, sizes: np.ndarray) -> SizeStatistics:
    total = 0
    for column in range(len(sizes)):
        for row in range(counts.shape[1]):
            total += counts[column, row]
    groups, p_size, p_level = float(total), np.zeros(len(sizes)), np.zeros(counts.shape[1])
    small = large = low = high = small_low = small_high = large_low = large_high = count_logs = 0.0
    for column in range(len(p_size)):
        j = float(sizes[column])
        of_size = low_of_size = high_of_size = 0.0
        for row in range(len(p_level)):
            count = np.uint32(counts[column, row])
            if not count:
                continue
            i, p = row + 1.0, count * (1 / groups)
            p_level[row] += p
            of_size += p
            low_of_size += p / i**2
            high_of_size += p * i**2
            count_logs += TIMES_LOG2[count] if count < len(TIMES_LOG2) else count * np.log2(float(count))
        p_size[column] = of_size
        small, large = small + of_size / j**2, large + of_size * j**2
        low, high = low + low_of_size, high + high_of_size
        small_low, small_high = small_low + low_of_size / j**2, small_high + high_of_size / j**2
        large_low, large_high = large_low + low_of_size * j**2, large_high + high_of_size * j**2
    level_uniformity, level_variance = _uniformity_and_variance(p_level, np.arange(1, len(p_level) + 1))
    size_uniformity, size_variance = _uniformity_and_variance(p_size, sizes)
    return SizeStatistics(
        groups=groups,
        small=small,
        large=large,
        low=low,
        high=high,
        small_low=small_low,
        small_high=small_high,
        large_low=large_low,
        large_high=large_high,
        level_nonuniformity=level_uniformity * groups,
        level_nonuniformity_normalized=level_uniformity,
        size_nonuniformity=size_uniformity * groups,
        size_nonuniformity_normalized=size_uniformity,
        level_variance=level_variance,
        size_variance=size_variance,
        entropy=np.log2(groups) - count_logs / groups,
    )


@subroutine
def _uniformity_and_variance(p: np.ndarray, x: np.ndarray) -> tuple[float, float]:
    uniformity = mean = variance = 0.0
    for n in range(len(p)):
        uniformity += p[n] ** 2
        mean += p[n] * x[n]
    for n in range(len(p)):
        variance += p[n] * (x[n] - mean) ** 2
    return uniformity, variance
