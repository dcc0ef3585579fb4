"""The best linear head on fixed features: penalized logistic regression, or ridge regression for a number."""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from vbiopsy.classifiers.balance import assign_folds, tile_weights
from vbiopsy.scoring.labels import Labels
from vbiopsy.scoring.targets import Target
from vbiopsy.stats.logistic import fit_penalized

# On the mean loss, for features whose variances sum to 1. Strongest first: each fit starts from the one before.
PENALTIES = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5)
USUAL_PENALTY = 1e-3
INNER_FOLDS = 3
ABSENT_LOGIT = -20.0


def fit_head(views: np.ndarray, labels: Labels, groups: np.ndarray, balance: bool, seed: int) -> np.ndarray:
    """From features [orientations, tiles, d] to [outputs, d + 1]: the head's weights, with its bias last.

    Each target's penalty is chosen by cross-validation among these patients.
    """
    center, scale = views[0].mean(0), np.sqrt(views[0].var(0).sum()) or 1.0
    heads: list[np.ndarray] = []
    for column, target in enumerate(labels.targets):
        known = ~np.isnan(labels.values[:, column])
        own = Labels((target,), labels.values[known, column, None])
        features, weights = (views[:, known] - center) / scale, tile_weights(own, groups[known], balance)[:, 0]
        penalty = _choose_penalty(features[:1], own, weights, groups[known], seed)
        heads += _solve(features, target, own.values[:, 0], weights, [penalty])
    head = np.vstack(heads)
    slopes = head[:, :-1] / scale
    return np.column_stack([slopes, head[:, -1] - slopes @ center])


def _choose_penalty(views: np.ndarray, labels: Labels, weights: np.ndarray, groups: np.ndarray, seed: int) -> float:
    (target,), values = labels.targets, labels.values[:, 0]
    kinds = values if target.classes else np.zeros(len(values))
    if min(len(set(groups[kinds == kind])) for kind in np.unique(kinds)) < INNER_FOLDS:
        return USUAL_PENALTY
    folds, losses = assign_folds(labels, groups, INNER_FOLDS, seed), np.zeros(len(PENALTIES))
    for held in (folds == fold for fold in range(INNER_FOLDS)):
        for position, head in enumerate(_solve(views[:, ~held], target, values[~held], weights[~held], PENALTIES)):
            outputs = views[0, held] @ head[:, :-1].T + head[:, -1]
            if target.classes:
                loss = -log_softmax(outputs, axis=1)[np.arange(len(outputs)), values[held].astype(int)]
            else:
                loss = (outputs[:, 0] - values[held]) ** 2
            losses[position] += weights[held] @ loss
    return PENALTIES[losses.argmin()]


def _solve(
    views: np.ndarray, target: Target, values: np.ndarray, weights: np.ndarray, penalties: Sequence[float]
) -> Iterator[np.ndarray]:
    features = views.reshape(-1, views.shape[-1])
    values, weights = np.tile(values, len(views)), np.tile(weights, len(views)) / weights.sum() / len(views)
    logistic, present = LogisticRegression(warm_start=True, max_iter=300), np.unique(values).astype(int)
    for penalty in penalties:
        head = np.zeros((target.outputs, features.shape[1] + 1))
        if not target.classes:
            ridge = Ridge(penalty).fit(features, values, weights)
            head[0] = [*ridge.coef_, ridge.intercept_]
        else:
            head[:, -1] = ABSENT_LOGIT
            head[present] = _logistic(logistic, features, values, weights, penalty) if len(present) > 1 else 0
        yield head


def _logistic(
    model: LogisticRegression, features: np.ndarray, values: np.ndarray, weights: np.ndarray, penalty: float
) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Stopping early only adds to the penalty.
        fit_penalized(model, features, values.astype(int), penalty, weights)
    rows = np.column_stack([model.coef_, model.intercept_])
    return np.vstack([-rows, rows]) / 2 if len(rows) == 1 else rows
