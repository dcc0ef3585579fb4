"""How good verdicts are. Among several classes, each is judged against the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vbiopsy.apps.classifiers.ensemble.verdicts import NO_CALL, Verdicts
from vbiopsy.classifiers.model import output_slices
from vbiopsy.stats.bootstrap import Estimate
from vbiopsy.stats.classification import Accuracy, accuracy_of_calls, auroc, auroc_difference


@dataclass(frozen=True)
class Question:
    """One score at one level, on the rows whose label is known."""

    level: str
    score: str
    positive_class: str
    values: np.ndarray
    member_values: np.ndarray
    called: np.ndarray
    positive: np.ndarray
    patients: np.ndarray
    folds: np.ndarray

    @property
    def auroc(self) -> Estimate:
        return auroc(self.values, self.positive, self.patients, self.folds)

    @property
    def member_auroc(self) -> float:
        """What one member alone reaches, on average."""
        return float(np.mean([auroc(own, self.positive, folds=self.folds).value for own in self.member_values.T]))

    @property
    def accuracy(self) -> Accuracy:
        return accuracy_of_calls(self.called, self.positive, self.patients)

    def gain_over(self, other: "Question") -> Estimate:
        return auroc_difference(self.values, other.values, self.positive, self.patients, self.folds)


def questions(tiles: Verdicts, pooled: Verdicts) -> list[Question]:
    """Those about patients or slides first, unless each is only one tile."""
    return [question for level in levels(tiles, pooled) for question in _questions(level)]


def levels(tiles: Verdicts, pooled: Verdicts) -> Sequence[Verdicts]:
    return (tiles,) if len(pooled.names) == len(tiles.names) else (pooled, tiles)


def confusions(verdicts: Verdicts) -> dict[str, pd.DataFrame]:
    """For each target of three or more classes: a row for each true class, and a column for each call."""
    tables = {}
    for target, truth, calls in zip(verdicts.targets, verdicts.truth.T, verdicts.calls.T, strict=True):
        known = ~np.isnan(truth)
        if len(target.classes) > 2 and known.any():
            counts = np.zeros((len(target.classes),) * 2, int)
            np.add.at(counts, (truth[known].astype(int), calls[known]), 1)
            tables[target.name] = pd.DataFrame(counts, target.classes, target.classes)
    return tables


def _questions(verdicts: Verdicts) -> Iterator[Question]:
    for column, (target, outputs) in enumerate(zip(verdicts.targets, output_slices(verdicts.targets), strict=True)):
        rows = ~np.isnan(verdicts.truth[:, column]) & (verdicts.calls[:, column] != NO_CALL)
        for score, output in zip(target.meanings, target.scored_outputs, strict=True) if rows.any() else ():
            yield Question(
                verdicts.level,
                score,
                target.classes[output],
                verdicts.values[rows, outputs.start + output],
                verdicts.member_values[rows, :, outputs.start + output],
                verdicts.calls[rows, column] == output,
                verdicts.truth[rows, column] == output,
                verdicts.patients[rows],
                verdicts.folds[rows],
            )
