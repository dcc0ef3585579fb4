"""Whether held-out predictions follow the truth, by tests that stay calibrated under cross-validation.

Pooling folds fails twice. A shrunken prediction sits near its training mean, which moves against the held-out fold's
mean, so values are centered within folds. And folds train on one another, which can double a statistic's variance.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.special import ndtr, ndtri

from vbiopsy.stats.bootstrap import Estimate, patient_weights
from vbiopsy.stats.discovery import q_values

_ROUND_OFF = 1e-9


@dataclass(frozen=True)
class Design:
    """How the predictions were held out, and what to adjust for."""

    folds: np.ndarray
    """[repeats, patients]: a label for the model that made each prediction."""
    cross_validated: bool
    covariates: np.ndarray | None = None
    """[patients, k], without missing values."""

    @property
    def variance_inflation(self) -> float:
        return 2.0 if self.cross_validated else 1.0

    def nuisance(self, repeat: int, rows: np.ndarray) -> np.ndarray:
        """An orthonormal basis of what is removed before correlating."""
        folds = self.folds[repeat, rows]
        columns = (folds[:, None] == np.unique(folds)).astype(float)
        return linalg.orth(columns if self.covariates is None else np.hstack([columns, self.covariates[rows]]))


def agreement(predicted: np.ndarray, real: pd.DataFrame, design: Design, fdr: float) -> pd.DataFrame:
    """For each column of `real`: Pearson's r with `predicted` [repeats, patients, columns], a one-sided p and its q.

    p is the larger of the p-values for values and for ranks, so that one shared outlier is no discovery.
    """
    truth = real.to_numpy(float)
    fisher, rank_fisher, error = np.full((3, truth.shape[1]), np.nan)
    known = np.isfinite(truth) & np.isfinite(predicted).all(axis=0)
    patterns, pattern_of = np.unique(known, axis=1, return_inverse=True)
    for index, rows in enumerate(patterns.T):
        columns = pattern_of.ravel() == index
        if rows.sum() > 3:
            fisher[columns], rank_fisher[columns], error[columns] = _fisher_z(
                predicted[:, rows][:, :, columns], truth[rows][:, columns], design, rows
            )
    p = ndtr(-np.minimum(fisher, rank_fisher) / error)
    q = q_values(p)
    margin = ndtri(0.975) * error
    return pd.DataFrame(
        {
            "target": real.columns,
            "r": np.tanh(fisher),
            "ci_low": np.tanh(fisher - margin),
            "ci_high": np.tanh(fisher + margin),
            "p": p,
            "q": q,
            "significant": q <= fdr,
        }
    )


def _fisher_z(
    predicted: np.ndarray, truth: np.ndarray, design: Design, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # Repeats reuse the same patients: their mean keeps the standard error of one.
    values, ranks, freedom = [], [], []
    truth_ranks = _ranks(truth)
    for repeat, prediction in enumerate(predicted):
        nuisance = design.nuisance(repeat, rows)
        values.append(_partial_r(prediction, truth, nuisance))
        ranks.append(_partial_r(_ranks_within(prediction, design.folds[repeat, rows]), truth_ranks, nuisance))
        freedom.append(len(truth) - nuisance.shape[1] - 2)
    if min(freedom) < 1:
        return (np.full(truth.shape[1], np.nan),) * 3
    fisher, rank_fisher = np.arctanh(np.clip([values, ranks], _ROUND_OFF - 1, 1 - _ROUND_OFF)).mean(axis=1)
    return fisher, rank_fisher, np.full(truth.shape[1], np.sqrt(design.variance_inflation / min(freedom)))


def _ranks(values: np.ndarray) -> np.ndarray:
    """Within each column. scipy.stats gives the same, but importing it takes half a second."""
    return pd.DataFrame(values).rank().to_numpy()


def _ranks_within(values: np.ndarray, folds: np.ndarray) -> np.ndarray:
    ranks = np.empty(values.shape)
    for fold in np.unique(folds):
        rows = folds == fold
        ranks[rows] = _ranks(values[rows]) / (rows.sum() + 1)
    return ranks


def _residuals(values: np.ndarray, nuisance: np.ndarray) -> np.ndarray:
    """What the nuisance leaves of each column: exactly zero where that is only round-off, or the value is missing."""
    known = np.isfinite(values)
    filled = np.where(known, values, np.where(known, values, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1))
    left = filled - nuisance @ (nuisance.T @ filled)
    return left * known * (np.linalg.norm(left, axis=0) > _ROUND_OFF * np.linalg.norm(filled, axis=0))


def _partial_r(predicted: np.ndarray, truth: np.ndarray, nuisance: np.ndarray) -> np.ndarray:
    """Zero for a prediction that does not vary, and NaN for a truth that does not."""
    x, y = _residuals(predicted, nuisance), _residuals(truth, nuisance)
    scale = np.linalg.norm(x, axis=0) * np.linalg.norm(y, axis=0)
    return np.divide((x * y).sum(axis=0), scale, out=np.where(y.any(axis=0), 0.0, np.nan), where=scale > 0)


def overall_p(predicted: np.ndarray, truth: np.ndarray, design: Design) -> float:
    """One test over all columns, for [repeats, patients, columns]: do predictions lean toward their own patient?

    The statistic is the summed inner product, against its variance when patients are permuted within folds.
    """
    z_scores = []
    for repeat, folds in enumerate(design.folds):
        nuisance = design.nuisance(repeat, np.ones(len(folds), bool))
        x, y = _residuals(predicted[repeat], nuisance), _residuals(truth[repeat], nuisance)
        products = [x[folds == fold] @ y[folds == fold].T for fold in np.unique(folds)]
        variance = sum((block**2).sum() / max(len(block) - 1, 1) for block in products)
        variance *= (len(folds) - len(products)) / max(len(folds) - nuisance.shape[1], 1)
        total = sum(np.trace(block) for block in products)
        z_scores.append(total / np.sqrt(variance * design.variance_inflation) if variance > 0 else 0.0)
    return float(ndtr(-np.mean(z_scores)))


def mean_correlation(predicted: np.ndarray, truth: np.ndarray, design: Design, seed: int) -> Estimate:
    """The within-fold r averaged over columns and repeats, with a bootstrap interval over patients."""
    weights = patient_weights(len(truth), seed)
    means = []
    for repeat, prediction in enumerate(predicted):
        nuisance = design.nuisance(repeat, np.ones(len(truth), bool))
        y = _residuals(truth, nuisance)
        x = _residuals(np.where(np.isfinite(truth), prediction, np.nan), nuisance)
        scale = np.sqrt((weights @ x**2) * (weights @ y**2))
        r = np.divide(weights @ (x * y), scale, out=np.zeros_like(scale), where=scale > 0)
        means.append(r.sum(axis=1) / max(y.any(axis=0).sum(), 1))
    return Estimate.of(np.mean(means, axis=0))
