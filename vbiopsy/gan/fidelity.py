"""How well reconstructions keep the features of their sources, beside what needs no generator."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial.distance import cdist

RETRIEVAL_CANDIDATES = 128
ROWS_AT_ONCE = 256
ALL_COHORTS = "all"


def tile_errors(
    real: np.ndarray, redrawn: np.ndarray, training: np.ndarray | None = None, groups: np.ndarray | None = None
) -> pd.DataFrame:
    """Each tile's mean absolute feature error: `feature_l1`, and that of the `constant` and the `nearest_tile`.

    The baselines answer with the training tiles' mean, and with the nearest of them. Without `training`, the real
    tiles of the other `groups` stand in for them.
    """
    constant, nearest = np.full((2, len(real)), np.nan)
    if training is not None:
        constant, nearest = np.abs(training.mean(0) - real).mean(1), nearest_rows(real, training, 1)[1][:, 0]
    else:
        codes = _codes(groups, len(real))
        for own in (codes == code for code in range(codes.max() + 1) if codes.any()):
            constant[own] = np.abs(real[~own].mean(0) - real[own]).mean(1)
            nearest[own] = nearest_rows(real[own], real[~own], 1)[1][:, 0]
    return pd.DataFrame({"feature_l1": np.abs(redrawn - real).mean(1), "constant": constant, "nearest_tile": nearest})


def cohort_errors(
    errors: pd.DataFrame,
    real: np.ndarray,
    redrawn: np.ndarray,
    cohorts: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The paper's Table 1, from `tile_errors`: a row for each cohort, and one for all.

    Means and `sd` are over tiles, but the interval counts `groups`, since one patient's tiles are alike.
    """
    codes, rows = _codes(groups, len(real)), []
    for cohort, chosen in cohort_rows(cohorts, len(real)):
        chosen = np.random.default_rng(seed).permutation(chosen)
        own, unrelated = errors.iloc[chosen], unrelated_l1(real[chosen])
        mean, margin = own["feature_l1"].mean(), _margin(own["feature_l1"].to_numpy(), codes[chosen])
        rows.append(
            {
                "cohort": cohort,
                "patients": len(set(codes[chosen])),
                "tiles": len(own),
                "feature_l1": mean,
                "sd": own["feature_l1"].std(),
                "ci_low": mean - margin,
                "ci_high": mean + margin,
                "constant": own["constant"].mean(),
                "nearest_tile": own["nearest_tile"].mean(),
                "unrelated": unrelated,
                "share_of_unrelated": mean / unrelated,
                "self_retrieval": self_retrieval(real[chosen], redrawn[chosen]),
            }
        )
    return pd.DataFrame(rows)


def cohort_rows(cohorts: np.ndarray | None, count: int) -> list[tuple[str, np.ndarray]]:
    """Each cohort's name and positions and, last, those of all the tiles."""
    names: list[str] = [] if cohorts is None else np.unique(cohorts).tolist()
    each = [(str(name), np.flatnonzero(np.asarray(cohorts) == name)) for name in names]
    return each if len(each) == 1 else [*each, (ALL_COHORTS, np.arange(count))]


def unrelated_l1(features: np.ndarray) -> float:
    """The mean absolute difference between two different rows; NaN if no two differ."""
    count = len(features)
    # Over all pairs, the k-th smallest value is added k times and subtracted count - 1 - k times.
    total = ((2 * np.arange(count) - count + 1) @ np.sort(features, axis=0)).mean()
    return float(total / (count * (count - 1) / 2)) if np.ptp(features, axis=0).any() else np.nan


def nearest_rows(features: np.ndarray, others: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """[n, count] each: the positions of the nearest `others`, and their mean absolute differences."""
    positions, distances = [], []
    for start in range(0, len(features), ROWS_AT_ONCE):
        between = cdist(features[start : start + ROWS_AT_ONCE], others, "cityblock") / features.shape[1]
        positions.append(between.argsort(1)[:, :count])
        distances.append(np.take_along_axis(between, positions[-1], 1))
    return np.vstack(positions), np.vstack(distances)


def self_retrieval(real: np.ndarray, redrawn: np.ndarray) -> float:
    """Share of reconstructions that are nearest to their own source among 128, or among all if there are fewer."""
    size = min(RETRIEVAL_CANDIDATES, len(real))
    sets = np.arange(len(real) // size * size).reshape(-1, size)
    return float(np.mean([nearest_rows(redrawn[rows], real[rows], 1)[0][:, 0] == np.arange(size) for rows in sets]))


def pixel_correlation(tiles: np.ndarray) -> float:
    """The mean over all pairs, from the length of the sum of their unit vectors. Blank tiles are passed over."""
    total, count = np.zeros(tiles[0].shape[:2]), 0
    for brightness in (tile.mean(2) for tile in tiles):
        if np.ptp(brightness):
            total += (brightness - brightness.mean()) / (brightness.std() * np.sqrt(brightness.size))
            count += 1
    return float(((total**2).sum() - count) / (count * (count - 1))) if count > 1 else np.nan


def _codes(groups: np.ndarray | None, count: int) -> np.ndarray:
    return np.arange(count) if groups is None else np.unique(groups, return_inverse=True)[1]


def _margin(values: np.ndarray, codes: np.ndarray) -> float:
    """Half the 95% interval of a mean whose errors are clustered."""
    if (count := len(set(codes))) < 2:
        return np.nan
    variance = (np.bincount(codes, values - values.mean()) ** 2).sum() / len(values) ** 2 * count / (count - 1)
    return float(stats.t.ppf(0.975, count - 1) * np.sqrt(variance))
