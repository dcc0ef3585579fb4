"""First-order statistics: the distribution of the region's values, wherever they lie."""

import math

import numpy as np

from vbiopsy.radiomics.features.distributions import entropy
from vbiopsy.radiomics.kernel import kernel
from vbiopsy.radiomics.sample import Sample


def features(sample: Sample) -> dict[str, float]:
    x = sample.sorted_values
    p = sample.histogram / len(x)
    p10, p25, median, p75, p90 = (_quantile(x, q) for q in (0.1, 0.25, 0.5, 0.75, 0.9))
    mean, deviation, m2, m3, m4 = _central_moments(x)
    middle = x[x.searchsorted(p10, "left") : x.searchsorted(p90, "right")]
    mean_square = m2 + (mean + sample.options.voxelArrayShift) ** 2
    return {
        "Minimum": x[0],
        "10Percentile": p10,
        "Median": median,
        "90Percentile": p90,
        "Maximum": x[-1],
        "Range": x[-1] - x[0],
        "InterquartileRange": p75 - p25,
        "Mean": mean,
        "Variance": m2,
        "StandardDeviation": math.sqrt(m2),
        "Skewness": m3 / m2**1.5 if m2**2 else 0,
        "Kurtosis": m4 / m2**2 if m2**2 else 0,
        "MeanAbsoluteDeviation": deviation,
        "RobustMeanAbsoluteDeviation": _central_moments(middle)[1] if len(middle) else math.nan,
        "RootMeanSquared": math.sqrt(mean_square),
        "Energy": len(x) * mean_square,
        "TotalEnergy": len(x) * mean_square * sample.voxel_mm3,
        "Entropy": float(entropy(p)),
        "Uniformity": p @ p,
    }


def _quantile(x: np.ndarray, q: float) -> float:
    """numpy's linear quantile, for sorted values and q below 1."""
    index, fraction = divmod((len(x) - 1) * q, 1)
    below, above = x[int(index) : int(index) + 2].tolist()
    return below + (above - below) * fraction if fraction < 0.5 else above - (above - below) * (1 - fraction)


@kernel
def _central_moments(x: np.ndarray) -> tuple[float, float, float, float, float]:
    """Of sorted values: the mean, the mean absolute deviation, and the second to fourth central moments."""
    count = len(x)
    total = 0.0
    for n in range(count):
        total += x[n]
    mean = x[0] if x[0] == x[-1] else total / count  # rounding must not give a flat region a skewness
    m1 = m2 = m3 = m4 = 0.0
    for n in range(count):
        deviation = x[n] - mean
        m1 += abs(deviation)
        m2 += deviation**2
        m3 += deviation**3
        m4 += deviation**4
    return mean, m1 / count, m2 / count, m3 / count, m4 / count
