"""Every question's held-out AUROC, permutation p and q, and PPV at a threshold from training patients."""

import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from vbiopsy.apps.screening.markers import Marker
from vbiopsy.apps.screening.model import PatientTiles, fit_logistic
from vbiopsy.apps.screening.permutation import permutation_test
from vbiopsy.apps.screening.questions import Question
from vbiopsy.apps.screening.settings import MOST_PERMUTATIONS, ScreenSettings
from vbiopsy.core.progress import track
from vbiopsy.report.accuracy import accuracy_columns
from vbiopsy.stats.bootstrap import Estimate
from vbiopsy.stats.classification import accuracy_of_calls, auroc, youden_threshold
from vbiopsy.stats.discovery import q_values
from vbiopsy.stats.folds import folds_by_lot

LEAST_PERMUTATIONS = 9_999
PERMUTATIONS_TO_SPARE = 5


@dataclass(frozen=True, eq=False)
class Screened:
    table: pd.DataFrame
    """One row a question."""
    held_out: tuple[pd.DataFrame, ...]
    """For each question, by patient: `fold, truth, probability, threshold`."""
    markers: tuple[Marker, ...]
    """What was found, fitted on all its patients."""


@dataclass(frozen=True)
class Control:
    shuffle: int
    found: int
    within_fdr: int
    least_q: float
    share_small_p: float
    """Of 0.05 or less."""


@dataclass(frozen=True, eq=False)
class Screen:
    bags: Mapping[str, np.ndarray]
    """Each patient's tiles."""
    questions: Sequence[Question]
    settings: ScreenSettings
    seed: int = 0
    blocks: pd.Series | None = None
    """By patient, such as the hospital. p then tests for a link among patients who share it."""

    @property
    def most_permutations(self) -> int:
        """Benjamini and Hochberg ask a lone discovery for a p of fdr / tests."""
        enough = math.ceil(PERMUTATIONS_TO_SPARE * len(self.questions) / self.settings.fdr)
        return self.settings.permutations or min(max(LEAST_PERMUTATIONS, enough), MOST_PERMUTATIONS)

    def run(self) -> Screened:
        tests = self.significance()
        held_out = tuple(self._cross_validate(question) for question in track(self.questions, "Cross-validating"))
        table = pd.DataFrame(map(_row, self.questions, held_out)).join(tests)
        table["found"] = (table["q"] <= self.settings.fdr) & (table["auroc"] >= self.settings.min_auroc)
        found = table[table["found"]]
        markers = (self._marker(self.questions[at], held_out[at], row.auroc, row.ppv) for at, row in found.iterrows())
        return Screened(table, held_out, tuple(markers))

    def significance(self, description: str = "Permuting") -> pd.DataFrame:
        """`permutations, p, q` for each question."""
        tests = []
        for question in track(self.questions, description):
            patients = question.answers.index
            blocks = np.zeros(len(patients)) if self.blocks is None else pd.factorize(self.blocks.reindex(patients))[0]
            answers, folds, rng = question.answers.to_numpy(), self._folds(question), self._rng(question, "labels")
            tests.append(permutation_test(self._tiles(question), answers, folds, blocks, self.most_permutations, rng))
        table = pd.DataFrame(tests)[["permutations", "p"]]
        return table.assign(q=q_values(table["p"]))

    def control(self, number: int) -> Control:
        """What the screen finds in one shuffle. Only the tests that pass the FDR need an AUROC."""
        plan = self.shuffled(number)
        tests = plan.significance(f"Shuffle {number}")
        passed = [plan.questions[at] for at in np.flatnonzero(tests["q"] <= self.settings.fdr).tolist()]
        found = sum(_auroc(plan._cross_validate(one)).value >= self.settings.min_auroc for one in passed)
        return Control(number, found, len(passed), tests["q"].min(), (tests["p"] <= 0.05).mean())

    def shuffled(self, number: int) -> "Screen":
        """A negative control: each cohort's patients exchange their tiles, so the markers keep their correlations."""
        rng, cohorts = np.random.default_rng([self.seed, number]), dict[str, set[str]]()
        for question in self.questions:
            cohorts.setdefault(question.cohort, set()).update(question.answers.index)
        bags: dict[str, np.ndarray] = {}
        for patients in map(sorted, cohorts.values()):
            bags |= {ours: self.bags[theirs] for ours, theirs in zip(patients, rng.permutation(patients), strict=True)}
        return replace(self, bags=bags)

    def _cross_validate(self, question: Question) -> pd.DataFrame:
        """A fold's threshold comes from the other folds, each scored by a model that saw neither of the two."""
        tiles, truth, folds = self._tiles(question), question.answers.to_numpy(), self._folds(question)

        def scores_without(*held_out: int) -> np.ndarray:
            train = ~np.isin(folds, held_out)
            return fit_logistic(tiles.only(train), truth[train]).probabilities(tiles)

        inner = np.full((self.settings.folds, len(truth)), np.nan)
        for first, second in combinations(range(self.settings.folds), 2):
            scores = scores_without(first, second)
            inner[first, folds == second] = scores[folds == second]
            inner[second, folds == first] = scores[folds == first]
        probability, threshold = np.empty((2, len(truth)))
        for fold in range(self.settings.folds):
            test = folds == fold
            probability[test] = scores_without(fold)[test]
            threshold[test] = youden_threshold(inner[fold, ~test], truth[~test])
        columns = {"fold": folds + 1, "truth": truth, "probability": probability, "threshold": threshold}
        return pd.DataFrame(columns, question.answers.index.rename("patient"))

    def _marker(self, question: Question, held_out: pd.DataFrame, held_out_auroc: float, ppv: float) -> Marker:
        model = fit_logistic(self._tiles(question), question.answers.to_numpy())
        return Marker(
            marker=question.marker,
            positive=question.positive,
            cohort=question.cohort,
            auroc=held_out_auroc,
            ppv=None if np.isnan(ppv) else ppv,
            threshold=youden_threshold(held_out["probability"].to_numpy(), held_out["truth"].to_numpy()),
            intercept=model.intercept,
            weights=model.weights.tolist(),
        )

    def _tiles(self, question: Question) -> PatientTiles:
        return PatientTiles.of([self.bags[patient] for patient in question.answers.index])

    def _folds(self, question: Question) -> np.ndarray:
        return folds_by_lot(question.answers.to_numpy(), self.settings.folds, self._rng(question, "folds"))

    def _rng(self, question: Question, purpose: str) -> np.random.Generator:
        """A question's folds do not depend on which others are asked."""
        name = "\n".join([question.cohort, question.marker, purpose])
        return np.random.default_rng([self.seed, zlib.crc32(name.encode())])


def _auroc(held_out: pd.DataFrame) -> Estimate:
    return auroc(held_out["probability"].to_numpy(), held_out["truth"].to_numpy(), folds=held_out["fold"].to_numpy())


def _row(question: Question, held_out: pd.DataFrame) -> dict[str, object]:
    truth, probability = held_out["truth"].to_numpy(), held_out["probability"].to_numpy()
    calls = accuracy_of_calls(probability >= held_out["threshold"].to_numpy(), truth)
    row: dict[str, object] = {"cohort": question.cohort, "marker": question.marker, "positive": question.positive}
    return row | accuracy_columns(_auroc(held_out), calls)
