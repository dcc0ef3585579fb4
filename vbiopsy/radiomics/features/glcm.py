"""Gray level co-occurrence matrix: p(i, j) for neighboring voxels, symmetric, for each of 13 directions."""

import numpy as np

from vbiopsy.radiomics.features.distributions import LOG2, entropy
from vbiopsy.radiomics.features.mcc import maximal_correlation
from vbiopsy.radiomics.kernel import kernel
from vbiopsy.radiomics.sample import Sample


def features(sample: Sample) -> dict[str, float]:
    n_levels, steps = sample.n_levels, sample.region.steps
    i, k_sum, k = np.arange(1.0, n_levels + 1), np.arange(2.0, 2 * n_levels + 1), np.arange(0.0, n_levels)
    px, p_sum, p_diff = (np.zeros((len(steps), len(values))) for values in (i, k_sum, k))  # of i, i + j and |i − j|
    joint_energy, joint_entropy, most_likely, mcc = np.empty((4, len(steps)))
    for d, step in enumerate(steps.tolist()):
        pairs = _count_pairs(sample.grid, sample.levels, sample.region.voxels, step, n_levels)
        joint_energy[d], joint_entropy[d], most_likely[d] = _summarize(pairs, px[d], p_sum[d], p_diff[d])
        mcc[d] = maximal_correlation(pairs, px[d])

    mean, level_variance, level_entropy = px @ i, _variance(px, i), entropy(px)
    cluster = k_sum - 2 * mean[:, None]
    cluster_squared = cluster**2
    tendency, contrast = np.vecdot(p_sum, cluster_squared), p_diff @ k**2
    covariance = (tendency - contrast) / 4
    varies = (px > 0).sum(axis=1) > 1
    information = np.maximum(2 * level_entropy - joint_entropy, 0) * varies  # HXY1 = HXY2 = HX + HY
    return _mean_over_directions(
        {
            "JointAverage": mean,
            "SumSquares": level_variance,
            "Autocorrelation": covariance + mean**2,
            "Correlation": np.divide(covariance, level_variance, out=np.ones(len(steps)), where=varies),
            "ClusterTendency": tendency,
            "ClusterShade": np.vecdot(p_sum, cluster_squared * cluster),
            "ClusterProminence": np.vecdot(p_sum, cluster_squared**2),
            "SumAverage": 2 * mean,
            "SumEntropy": entropy(p_sum),
            "Contrast": contrast,
            "DifferenceAverage": p_diff @ k,
            "DifferenceVariance": _variance(p_diff, k),
            "DifferenceEntropy": entropy(p_diff),
            "Id": p_diff @ (1 / (1 + k)),
            "Idn": p_diff @ (1 / (1 + k / n_levels)),
            "Idm": p_diff @ (1 / (1 + k**2)),
            "Idmn": p_diff @ (1 / (1 + (k / n_levels) ** 2)),
            "InverseVariance": p_diff[:, 1:] @ (1 / k[1:] ** 2),
            "JointEnergy": joint_energy,
            "JointEntropy": joint_entropy,
            "MaximumProbability": most_likely,
            "Imc1": np.divide(-information, level_entropy, out=np.zeros(len(steps)), where=varies),
            "Imc2": np.sqrt(1 - np.exp(-2 * information)),
            "MCC": mcc if np.count_nonzero(sample.histogram) > 1 else np.ones(len(steps)),
        }
    )


def _variance(p: np.ndarray, x: np.ndarray) -> np.ndarray:
    return np.vecdot(p, (x - (p @ x)[:, None]) ** 2)


def _mean_over_directions(features: dict[str, np.ndarray]) -> dict[str, float]:
    """NaN for a region so scattered that no two of its voxels are neighbors."""
    table = np.array(list(features.values()))
    means = table.sum(axis=1) / table.shape[1] if table.size else np.full(len(table), np.nan)
    return dict(zip(features, means.tolist(), strict=True))


@kernel
def _count_pairs(grid: np.ndarray, levels: np.ndarray, voxels: np.ndarray, step: int, n_levels: int) -> np.ndarray:
    """`pairs[i - 1, j - 1]`, counted both ways."""
    one_way = np.zeros((n_levels + 1, n_levels + 1), np.int32)  # column 0 takes the neighbors outside the region
    ahead = grid[step:]
    for n in range(len(voxels)):
        one_way[levels[n], ahead[voxels[n]]] += 1
    pairs = np.empty((n_levels, n_levels), np.int32)
    for i in range(n_levels):
        for j in range(i + 1):
            pairs[i, j] = pairs[j, i] = one_way[i + 1, j + 1] + one_way[j + 1, i + 1]
    return pairs


@kernel
def _summarize(pairs: np.ndarray, px: np.ndarray, p_sum: np.ndarray, p_diff: np.ndarray) -> tuple[float, float, float]:
    """Fill in the three marginal distributions, and return Σ p², −Σ p log2 p and the largest p."""
    total = largest = 0
    squares = count_logs = 0.0
    for i in range(len(pairs)):
        row = pairs[i]
        in_row = 0
        for j in range(len(row)):
            in_row += row[j]
        px[i] = in_row
        total += in_row
        for j in range(i + 1):
            count = np.uint32(row[j])
            with_mirror = float(count if i == j else 2 * count)
            p_sum[np.uint32(i + j)] += with_mirror
            p_diff[np.uint32(i - j)] += with_mirror
            squares += with_mirror * count
            count_logs += with_mirror * (LOG2[count] if count < len(LOG2) else np.log2(float(count)))
            largest = max(largest, row[j])
    for marginal in (px, p_sum, p_diff):
        for n in range(len(marginal)):
            marginal[n] /= total
    return squares / total**2, np.log2(total) - count_logs / total, largest / total
