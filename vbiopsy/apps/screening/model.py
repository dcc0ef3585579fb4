"""Logistic regression on tiles that carry their patient's label. Every patient weighs the same."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

from vbiopsy.stats.logistic import fit_penalized

LOGIT_VARIANCE = 10
"""The prior's: it sets the L2 penalty for any number of standardized features, and is not tuned."""


@dataclass(frozen=True, eq=False)
class PatientTiles:
    features: np.ndarray
    """[tiles, features], patient after patient."""
    counts: np.ndarray

    @classmethod
    def of(cls, bags: Sequence[np.ndarray]) -> "PatientTiles":
        return cls(np.concatenate(bags, dtype=np.float32), np.array([len(bag) for bag in bags]))

    def only(self, patients: np.ndarray) -> "PatientTiles":
        """By a mask over the patients."""
        return PatientTiles(self.features[patients.repeat(self.counts)], self.counts[patients])

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Each patient's mean of values [tiles, ...]."""
        return (np.add.reduceat(values, self.counts.cumsum() - self.counts).T / self.counts).T

    @cached_property
    def weights(self) -> np.ndarray:
        return (1 / self.counts).repeat(self.counts).astype(np.float32)

    @cached_property
    def scaler(self) -> StandardScaler:
        return StandardScaler().fit(self.features, sample_weight=self.weights)


@dataclass(frozen=True, eq=False)
class Logistic:
    weights: np.ndarray
    intercept: float

    def probabilities(self, tiles: PatientTiles) -> np.ndarray:
        """The mean over each patient's tiles."""
        return tiles.mean(expit(tiles.features @ self.weights + self.intercept))


def fit_logistic(tiles: PatientTiles, positive: np.ndarray) -> Logistic:
    model, penalty = LogisticRegression(max_iter=500, tol=1e-3), tiles.features.shape[1] / LOGIT_VARIANCE
    fit_penalized(model, tiles.scaler.transform(tiles.features), positive.repeat(tiles.counts), penalty, tiles.weights)
    weights = model.coef_[0] / tiles.scaler.scale_
    return Logistic(weights, float(model.intercept_[0] - weights @ tiles.scaler.mean_))


def first_newton_step(train: PatientTiles, test: PatientTiles, prevalence: float) -> np.ndarray:
    """[test patients, training patients]: turns any training labels of this prevalence into held-out scores.

    Newton's first step from the model with no features is a ridge regression, and so is linear in the labels.
    """
    penalty = train.features.shape[1] / LOGIT_VARIANCE / (prevalence * (1 - prevalence))
    owners = np.eye(len(train.counts), dtype=np.float32).repeat(train.counts, axis=0)
    ridge = Ridge(penalty, copy_X=False).fit(train.scaler.transform(train.features), owners, train.weights)
    return ridge.predict(train.scaler.transform(test.mean(test.features))).astype(np.float32)
