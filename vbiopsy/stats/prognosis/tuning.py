"""Choosing how the scores are penalized, on inner folds of the training patients.

Two kinds compete. A ridge suits many correlated scores that each tell a little, and an elastic net suits a few that
tell much.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import eigh

from vbiopsy.stats.folds import folds_by_lot
from vbiopsy.stats.outcomes.cox import Cox
from vbiopsy.stats.outcomes.logistic import Logistic
from vbiopsy.stats.outcomes.newton import CONVERGED_GAIN
from vbiopsy.stats.prognosis.patients import Outcomes
from vbiopsy.stats.prognosis.penalized import fit_penalized

# On the clinical terms. It keeps a category without events finite, and moves a usual coefficient by a part in 1,000.
VANISHING_RIDGE = 0.01
MOST_COMPONENTS = 40
# Each ridge is the normal prior under which all the scores together give log risks of this standard deviation.
RIDGE_SPREADS = 0.08 * 1.7 ** np.arange(8)
# Of the penalty that would keep every score out.
NET_SHARES = 0.9 * 0.75 ** np.arange(13)
LASSO_SHARE = 0.9
# A net shrinks what it selects too far, so it is also tried part and all of the way to a refit of those scores.
RELAXATIONS = (0.0, 0.5, 1.0)
REFIT_RIDGE = 1.0
# Weaker penalties are not tried once this many in a row have done worse than the best, or one has by this much.
PATIENCE = 2
CLEARLY_WORSE = 2.0
# Newton's step from so near the top ends far nearer than penalties differ.
INNER_TOLERANCE = 1.0


@dataclass(frozen=True)
class Penalty:
    """On the sum of the log likelihood, for each score's coefficient."""

    l1: float
    l2: float
    relaxation: float = 0.0


@dataclass(frozen=True)
class Coefficients:
    clinical: np.ndarray
    """With the intercept first, if the model has one."""
    scores: np.ndarray
    penalty: Penalty | None = None


class Tuner:
    """Fits models to one set of training patients, with the same inner folds for each."""

    def __init__(self, outcomes: Outcomes, scores: np.ndarray, folds: int, rng: np.random.Generator) -> None:
        self._outcomes = outcomes
        self._scores = scores
        self._model = outcomes.likelihood()
        fold = folds_by_lot(outcomes.event, folds, rng)
        self._inner_rows = [np.flatnonzero(fold != held) for held in range(folds)]

    def without_scores(self, clinical: np.ndarray) -> Coefficients:
        design = np.column_stack([self._model.intercepts, clinical])
        zeros = np.zeros(design.shape[1])
        beta = fit_penalized(self._model, design, zeros, zeros, zeros + VANISHING_RIDGE)
        return Coefficients(beta, np.zeros(self._scores.shape[1]))

    def with_scores(self, clinical: np.ndarray) -> Coefficients:
        plain = self.without_scores(clinical)
        if not self._scores.size:
            return plain
        fixed = np.column_stack([self._model.intercepts, clinical])
        dense = np.column_stack([fixed, self._scores @ self._components])
        sparse = np.column_stack([fixed, self._scores])
        ridges = [Penalty(0.0, self._scores.shape[1] / spread**2) for spread in RIDGE_SPREADS]
        steepest = np.abs(self._model.excess_events(fixed @ plain.clinical) @ self._scores).max()
        nets = [Penalty(l1, l1 * (1 / LASSO_SHARE - 1)) for l1 in max(steepest, 1.0) * NET_SHARES]
        trials = [*self._trials(dense, plain.clinical, ridges), *self._trials(sparse, plain.clinical, nets)]
        _, penalty = max(trials, key=lambda trial: trial[0])

        path = _Path(self._model, sparse if penalty.l1 else dense, plain.clinical, CONVERGED_GAIN)
        beta = path.advance(penalty)[:, RELAXATIONS.index(penalty.relaxation)]
        of_clinical, of_scores = np.split(beta, [fixed.shape[1]])
        return Coefficients(of_clinical, of_scores if penalty.l1 else self._components @ of_scores, penalty)

    def _trials(
        self, design: np.ndarray, start: np.ndarray, penalties: Sequence[Penalty]
    ) -> Iterator[tuple[float, Penalty]]:
        """Each penalty's held-out log likelihood: that of everyone less that of the training rows (Verweij 1993)."""
        paths = [
            _Path(model, design[rows], start, INNER_TOLERANCE)
            for model, rows in zip(self._inner_models, self._inner_rows, strict=True)
        ]
        unrelaxed = []
        for penalty in penalties:
            held_out = np.zeros(1)
            for path, rows in zip(paths, self._inner_rows, strict=True):
                share = len(rows) / len(design)
                log_risk = design @ path.advance(Penalty(penalty.l1 * share, penalty.l2 * share))
                held_out = held_out + self._model.log_likelihood(log_risk) - path.model.log_likelihood(log_risk[rows])
            for value, relaxation in zip(held_out, RELAXATIONS, strict=False):
                yield value, replace(penalty, relaxation=relaxation)
            unrelaxed.append(held_out[0])
            if np.argmax(unrelaxed) < len(unrelaxed) - PATIENCE or held_out[0] < max(unrelaxed) - CLEARLY_WORSE:
                return

    @cached_property
    def _inner_models(self) -> list[Cox | Logistic]:
        return [self._outcomes.take(rows).likelihood() for rows in self._inner_rows]

    @cached_property
    def _components(self) -> np.ndarray:
        """[scores, components]. A ridge all but ignores the later ones, so they are not fitted."""
        scores = self._scores
        if scores.shape[1] <= MOST_COMPONENTS:
            return np.eye(scores.shape[1])
        wide = scores.shape[1] > len(scores)
        gram = scores @ scores.T if wide else scores.T @ scores
        variances, vectors = eigh(gram, subset_by_index=(max(len(gram) - MOST_COMPONENTS, 0), len(gram) - 1))
        kept = variances > 1e-9 * variances.max()
        return scores.T @ vectors[:, kept] / np.sqrt(variances[kept]) if wide else vectors[:, kept]


class _Path:
    """Fits under ever weaker penalties, each from the last. `start` holds the design's first, unpenalized terms."""

    def __init__(self, model: Cox | Logistic, design: np.ndarray, start: np.ndarray, tolerance: float) -> None:
        self.model = model
        self._design = design
        self._tolerance = tolerance
        self._is_score = np.arange(design.shape[1]) >= len(start)
        self._beta = np.pad(start, (0, self._is_score.sum()))

    def advance(self, penalty: Penalty) -> np.ndarray:
        """[coefficients, variants]: one for a ridge, and one for each of RELAXATIONS for a net."""
        self._beta = self._fit(slice(None), penalty)
        if not penalty.l1:
            return self._beta[:, None]
        selected = (self._beta != 0) | ~self._is_score
        refit = np.zeros(len(selected))
        refit[selected] = self._fit(selected, Penalty(0.0, REFIT_RIDGE))
        return self._beta[:, None] + np.outer(refit - self._beta, RELAXATIONS)

    def _fit(self, columns: np.ndarray | slice, penalty: Penalty) -> np.ndarray:
        l1 = np.where(self._is_score[columns], penalty.l1, 0.0)
        l2 = np.where(self._is_score[columns], penalty.l2, VANISHING_RIDGE)
        return fit_penalized(self.model, self._design[:, columns], self._beta[columns], l1, l2, self._tolerance)
