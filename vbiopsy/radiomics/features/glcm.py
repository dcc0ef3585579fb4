"""Gray level co-occurrence matrix: p(i, j) for neighboring voxels, symmetric, for each of 13 directions."""

import math

import numpy as np

from vbiopsy.core.kernel import kernel, subroutine
from vbiopsy.radiomics.features.distributions import TIMES_LOG2
from vbiopsy.radiomics.features.mcc import maximal_correlations
from vbiopsy.radiomics.names import FEATURES
from vbiopsy.radiomics.sample import Sample

_NAMES = FEATURES["glcm"]
_ROW = np.dtype([(name, np.float64) for name in _NAMES])
_CELLS_AT_ONCE = 2**18  # directions are taken together, unless their matrices are large


def features(sample: Sample) -> dict[str, float]:
    n_levels, steps = sample.n_levels, sample.region.steps
    if not len(steps):  # a region so scattered that no two of its voxels are neighbors
        return dict.fromkeys(_NAMES, math.nan)
    numbers, mcc = np.zeros((len(steps), len(_NAMES))), np.empty(len(steps))
    table = np.frombuffer(numbers.data, _ROW)  # the same numbers, by name
    at_once = max(_CELLS_AT_ONCE // n_levels**2, 2)
    for start in range(0, len(steps), at_once):
        some = slice(start, start + at_once)
        pairs = np.empty((len(steps[some]), n_levels, n_levels), np.int32)
        px = np.empty(pairs.shape[:2])
        _count_pairs(sample.grid, sample.levels, sample.region.voxels, steps[some], pairs)
        _fill_rows(pairs, px, table[some])
        maximal_correlations(pairs, px, mcc[some])
    table["MCC"] = mcc if sample.histogram[-1] < len(sample.levels) else 1  # 1 for a region of one level
    return dict(zip(_NAMES, (numbers.sum(axis=0) / len(steps)).tolist(), strict=True))


@kernel
def _count_pairs(
    grid: np.ndarray, levels: np.ndarray, voxels: np.ndarray, steps: np.ndarray, pairs: np.ndarray
) -> None:
    """Fill in `pairs[direction, i - 1, j - 1]`, counted both ways."""
    width = np.uint64(pairs.shape[1] + 1)  # column 0 takes the neighbors outside the region
    for d in range(0, len(steps), 2):  # two take hardly longer than one, since the processor overlaps them
        e = min(d + 1, len(steps) - 1)
        one, other = np.zeros(width * width, np.int32), np.zeros(width * width, np.int32)
        ahead, other_ahead = grid[steps[d] :], grid[steps[e] :]
        for n in range(len(voxels)):
            row, j, other_j = levels[n] * width, ahead[voxels[n]], other_ahead[voxels[n]]
            one[row + j] += 1
            other[row + other_j] += 1
        _add_mirror(one, pairs[d])
        if e != d:
            _add_mirror(other, pairs[e])


@subroutine
def _add_mirror(one_way: np.ndarray, pairs: np.ndarray) -> None:
    width = len(pairs) + 1
    for i in range(len(pairs)):
        row, column = one_way[(i + 1) * width + 1 :], one_way[width + i + 1 :]
        for j in range(i + 1):
            pairs[i, j] = pairs[j, i] = row[j] + column[np.uint64(j * width)]


@kernel
def _fill_rows(pairs: np.ndarray, px: np.ndarray, table: np.ndarray) -> None:
    """All features but MCC, in a row for each direction, and `px[direction]`, the distribution of i."""
    p_sum, p_diff = np.empty(2 * px.shape[1] - 1), np.empty(px.shape[1])
    for d in range(len(table)):
        row = table[d]
        by_level, by_sum, by_difference, total = _marginal_counts(pairs[d])
        row["JointEnergy"], row["JointEntropy"], row["MaximumProbability"] = _joint_statistics(pairs[d], total)
        level_entropy = _normalize(by_level, total, px[d])
        row["SumEntropy"] = _normalize(by_sum, total, p_sum)
        row["DifferenceEntropy"] = _normalize(by_difference, total, p_diff)
        mean, variance, _, _ = _moments(px[d], 1)
        _, row["ClusterTendency"], row["ClusterShade"], row["ClusterProminence"] = _moments(p_sum, 2)
        row["DifferenceAverage"], row["DifferenceVariance"], _, _ = _moments(p_diff, 0)
        row["Id"], row["Idn"], row["Idm"], row["Idmn"], row["InverseVariance"] = _inverse_differences(p_diff)
        row["JointAverage"], row["SumAverage"], row["SumSquares"] = mean, 2 * mean, variance
        row["Contrast"] = row["DifferenceVariance"] + row["DifferenceAverage"] ** 2
        covariance = (row["ClusterTendency"] - row["Contrast"]) / 4
        row["Autocorrelation"] = covariance + mean**2
        if variance == 0:
            row["Correlation"], row["Imc1"], row["Imc2"] = 1.0, 0.0, 0.0
            continue
        information = max(2 * level_entropy - row["JointEntropy"], 0.0)  # HXY1 = HXY2 = HX + HY
        row["Correlation"] = covariance / variance
        row["Imc1"] = -information / level_entropy
        row["Imc2"] = math.sqrt(1 - math.exp(-2 * information))


@subroutine
def _marginal_counts(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """The pairs by i, by i + j, by |i − j| and in all."""
    size = len(pairs)
    by_level = np.zeros(size, np.int32)
    by_sum, signed = np.zeros(2 * size - 1, np.int32), np.zeros(2 * size - 1, np.int32)
    for i in range(size):
        row, sums, differences = pairs[i], by_sum[i:], signed[size - 1 - i :]
        for j in range(size):
            count = row[j]
            by_level[j] += count
            sums[j] += count
            differences[j] += count
    by_difference = signed[size - 1 :]
    total = np.int64(by_difference[0])
    for k in range(1, size):
        by_difference[k] *= 2
        total += by_difference[k]
    return by_level, by_sum, by_difference, int(total)


@subroutine
def _joint_statistics(pairs: np.ndarray, total: int) -> tuple[float, float, float]:
    """Σ p², −Σ p log2 p and the largest p."""
    cells, squares, largest = pairs.ravel(), np.uint64(0), np.uint32(0)
    for n in range(len(cells)):
        count = np.uint32(cells[n])
        squares += np.uint64(count) * count
        largest = max(largest, count)
    count_logs, all_listed = 0.0, largest < len(TIMES_LOG2)
    for i in range(len(pairs)):
        row, below_diagonal = pairs[i], 0.0
        for j in range(i):
            below_diagonal += TIMES_LOG2[np.uint32(row[j])] if all_listed else _times_log2(row[j])
        count_logs += 2 * below_diagonal + _times_log2(row[i])
    return squares / total**2, np.log2(total) - count_logs / total, largest / total


@subroutine
def _normalize(counts: np.ndarray, total: int, p: np.ndarray) -> float:
    """Fill in the distribution, and return its entropy."""
    count_logs = 0.0
    for n in range(len(counts)):
        p[n] = counts[n] / total
        count_logs += _times_log2(counts[n])
    return np.log2(total) - count_logs / total


@subroutine
def _times_log2(count: int) -> float:
    return TIMES_LOG2[np.uint32(count)] if count < len(TIMES_LOG2) else count * np.log2(float(count))


@subroutine
def _moments(p: np.ndarray, first: int) -> tuple[float, float, float, float]:
    """The mean and the central moments 2 to 4 of a distribution on the whole numbers from `first`."""
    mean = m2 = m3 = m4 = 0.0
    for n in range(len(p)):
        mean += p[n] * (first + n)
    for n in range(len(p)):
        deviation = first + n - mean
        m2 += p[n] * deviation**2
        m3 += p[n] * deviation**3
        m4 += p[n] * deviation**4
    return mean, m2, m3, m4


@subroutine
def _inverse_differences(p_diff: np.ndarray) -> tuple[float, float, float, float, float]:
    plain = normalized = moment = moment_normalized = p_diff[0]
    variance, n_levels = 0.0, len(p_diff)
    for k in range(1, n_levels):
        plain += p_diff[k] / (1 + k)
        normalized += p_diff[k] / (1 + k / n_levels)
        moment += p_diff[k] / (1 + k**2)
        moment_normalized += p_diff[k] / (1 + (k / n_levels) ** 2)
        variance += p_diff[k] / k**2
    return plain, normalized, moment, moment_normalized, variance
