"""First-order statistics: the distribution of the region's values, wherever they lie."""

import math

import numpy as np

from vbiopsy.core.kernel import kernel, subroutine
from vbiopsy.radiomics.sample import Sample

_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
_LANES = 256  # sums kept side by side: they fill vectors, yet the order of addition stays as written


def features(sample: Sample) -> dict[str, float]:
    x = sample.values
    entropy, uniformity = _entropy_and_uniformity(sample.histogram, len(x))
    p10, p25, median, p75, p90 = _quantiles(sample)
    mean, deviation, m2, m3, m4 = _central_moments(x, sample.low, sample.high, median)
    mean_square = m2 + (mean + sample.options.voxelArrayShift) ** 2
    return {
        "Minimum": sample.low,
        "10Percentile": p10,
        "Median": median,
        "90Percentile": p90,
        "Maximum": sample.high,
        "Range": sample.high - sample.low,
        "InterquartileRange": p75 - p25,
        "Mean": mean,
        "Variance": m2,
        "StandardDeviation": math.sqrt(m2),
        "Skewness": m3 / m2**1.5 if m2**2 else 0,
        "Kurtosis": m4 / m2**2 if m2**2 else 0,
        "MeanAbsoluteDeviation": deviation,
        "RobustMeanAbsoluteDeviation": _central_moments(x, p10, p90, median)[1],
        "RootMeanSquared": math.sqrt(mean_square),
        "Energy": len(x) * mean_square,
        "TotalEnergy": len(x) * mean_square * sample.voxel_mm3,
        "Entropy": entropy,
        "Uniformity": uniformity,
    }


def _quantiles(sample: Sample) -> list[float]:
    """numpy's linear quantiles. The histogram tells which gray levels hold them, so only those are sorted."""
    places = [divmod((len(sample.values) - 1) * q, 1) for q in _QUANTILES]
    ranks = np.array([index for index, _ in places], np.int64)
    chosen = np.empty(len(sample.values) + 1)
    chosen[: _choose_levels(sample.values, sample.levels, sample.histogram, ranks, chosen)].sort()
    quantiles = []
    for rank, (_, fraction) in zip(ranks.tolist(), places, strict=True):
        below, above = chosen.item(rank), chosen.item(rank + 1)
        gap = above - below
        quantiles.append(below + gap * fraction if fraction < 0.5 else above - gap * (1 - fraction))
    return quantiles


@kernel
def _entropy_and_uniformity(histogram: np.ndarray, n_voxels: int) -> tuple[float, float]:
    entropy = uniformity = 0.0
    for count in histogram:
        if count:
            p = count / n_voxels
            entropy -= p * np.log2(p)
            uniformity += p**2
    return entropy, uniformity


@kernel
def _choose_levels(
    values: np.ndarray, levels: np.ndarray, histogram: np.ndarray, ranks: np.ndarray, chosen: np.ndarray
) -> int:
    """Copy to `chosen` the levels that hold a rank or the next, and count their values. Ranks become ranks in it."""
    wanted = np.zeros(len(histogram) + 1, np.uint8)
    kept = 0
    for level in range(1, len(wanted)):
        count = histogram[level - 1]
        for rank in ranks:
            wanted[level] |= kept - 1 <= rank < kept + count
        if wanted[level]:
            kept += count
        else:
            for k in range(len(ranks)):
                ranks[k] -= count if ranks[k] >= kept else 0
    found = np.uint64(0)
    for n in range(len(values)):
        chosen[found] = values[n]
        found += wanted[levels[n]]
    return kept


@kernel
def _central_moments(x: np.ndarray, low: float, high: float, median: float) -> tuple[float, float, float, float, float]:
    """Of the values from `low` to `high`: the mean, the mean absolute deviation, and central moments 2 to 4."""
    lanes = np.zeros((6, _LANES))
    counts, offsets, m1, m2, m3, m4 = lanes[0], lanes[1], lanes[2], lanes[3], lanes[4], lanes[5]
    for start in range(0, len(x), _LANES):
        piece = x[start : start + _LANES]
        for n in range(len(piece)):
            within = (low <= piece[n]) & (piece[n] <= high)
            offsets[n] += piece[n] - median if within else 0.0  # so that rounding gives a flat region no skewness
            counts[n] += within
    count = _add_lanes(counts)
    mean = median + _add_lanes(offsets) / count
    for start in range(0, len(x), _LANES):
        piece = x[start : start + _LANES]
        for n in range(len(piece)):
            deviation = piece[n] - mean if (low <= piece[n]) & (piece[n] <= high) else 0.0
            m1[n] += abs(deviation)
            m2[n] += deviation**2
            m3[n] += deviation**3
            m4[n] += deviation**4
    return mean, _add_lanes(m1) / count, _add_lanes(m2) / count, _add_lanes(m3) / count, _add_lanes(m4) / count


@subroutine
def _add_lanes(lanes: np.ndarray) -> float:
    while len(lanes) > 1:
        lanes, upper = lanes[: len(lanes) // 2], lanes[len(lanes) // 2 :]
        for n in range(len(lanes)):
            lanes[n] += upper[n]
    return lanes[0]
