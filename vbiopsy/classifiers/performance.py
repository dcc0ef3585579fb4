"""How well predictions match the labels. Among several classes, each is judged against the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from vbiopsy.classifiers.predictions import Predictions
from vbiopsy.stats.agreement import Design, agreement
from vbiopsy.stats.bootstrap import Estimate
from vbiopsy.stats.classification import UNDEFINED, auroc
from vbiopsy.stats.precision import average_precision

MOST_MIXED_SHARE = 0.1


@dataclass(frozen=True)
class Performance:
    """Of one score at one level, on the rows whose label is known. A measure that does not apply is undefined."""

    level: str
    score: str
    positive_class: str | None
    """None for a number."""
    values: np.ndarray
    member_values: np.ndarray
    called: np.ndarray
    truth: np.ndarray
    """The number, or whether the row is of the class."""
    patients: np.ndarray
    folds: np.ndarray
    seed: int

    @property
    def is_class(self) -> bool:
        return self.positive_class is not None

    @property
    def varies(self) -> bool:
        return len(set(self.truth)) > 1

    @property
    def counts(self) -> dict[str, int | None]:
        return {"n": len(self.truth), "positives": int(self.truth.sum()) if self.is_class else None}

    @cached_property
    def auroc(self) -> Estimate:
        return auroc(self.values, self.truth, self.patients, self.folds) if self.is_class else UNDEFINED

    @cached_property
    def ap(self) -> Estimate:
        if not self.is_class or not self.varies:
            return UNDEFINED
        return average_precision(self.values, self.truth, self.patients, self.seed)

    @cached_property
    def r(self) -> Estimate:
        if self.is_class or not self.varies:
            return UNDEFINED
        return correlation(self.values, self.truth, self.folds, cross_validated=bool(self.folds.any()))[0]


def measure(predictions: Predictions, seed: int = 0) -> list[Performance]:
    """One for each score, at the level of the rows."""
    results: list[Performance] = []
    for column, target in enumerate(predictions.targets):
        known = predictions.rows(~np.isnan(predictions.truth[:, column]))
        truth = known.truth[:, column]
        for score, output in zip(target.meanings, target.scored_outputs, strict=True):
            results.append(
                Performance(
                    known.level,
                    score,
                    target.classes[output] if target.classes else None,
                    known.values[:, len(results)].astype(float),
                    known.member_values[:, :, len(results)],
                    known.calls[:, column] == output,
                    truth == output if target.classes else truth,
                    known.patients,
                    known.folds,
                    seed,
                )
            )
    return results


def measure_patients_and_tiles(tiles: Predictions, seed: int = 0) -> list[Performance]:
    """A patient's score is the mean of its labelled tiles'. Numbers are judged by patient only."""
    has_classes = np.array([bool(target.classes) for target in tiles.targets])
    mixed = has_classes & np.isnan(shared_truth(tiles.truth, tiles.patients))
    unmixed = measure(replace(tiles, truth=np.where(mixed, np.nan, tiles.truth)), seed)
    by_tile = measure(tiles, seed)
    # Labels that belong to the tiles give no result by patient, but no labels at all give an undefined one.
    by_patient = [
        _by_patient(kept)
        for kept, whole in zip(unmixed, by_tile, strict=True)
        if kept.truth.size or not whole.truth.size
    ]
    return [*by_patient, *(each for each in by_tile if each.is_class)]


def leading(performances: Sequence[Performance]) -> list[Performance]:
    """One result for each score: that by patient if there is one, else that by tile."""
    by_patient = {each.score for each in performances if each.level == "patient"}
    return [each for each in performances if each.level == "patient" or each.score not in by_patient]


def shared_truth(truth: np.ndarray, units: np.ndarray) -> np.ndarray:
    """[tiles, targets]: the label of each tile's patient or slide.

    One whose tiles differ has none. Where that is common, the label belongs to the tiles, and none of them has.
    """
    by_unit = pd.DataFrame(truth).groupby(units)
    kinds = by_unit.nunique()
    often_mixed = ((kinds > 1).sum() > MOST_MIXED_SHARE * (kinds > 0).sum()).to_numpy()
    mixed = by_unit.transform("nunique").to_numpy() > 1
    return np.where(mixed | often_mixed, np.nan, by_unit.transform("first").to_numpy(float))


def correlation(
    values: np.ndarray, truth: np.ndarray, folds: np.ndarray, *, cross_validated: bool
) -> tuple[Estimate, float]:
    """Pearson's r within folds, and its one-sided p."""
    design = Design(folds[None], cross_validated=cross_validated)
    row = agreement(values.astype(float)[None, :, None], pd.DataFrame({"truth": truth}), design, fdr=0.05).iloc[0]
    return Estimate(row["r"], row["ci_low"], row["ci_high"]), row["p"]


def _by_patient(tiles: Performance) -> Performance:
    names, first = np.unique(tiles.patients, return_index=True)
    means = pd.DataFrame({"value": tiles.values, "truth": tiles.truth}).groupby(tiles.patients).mean()
    values = means["value"].to_numpy()
    return replace(
        tiles,
        level="patient",
        values=values,
        member_values=values[:, None],
        called=tiles.called[first],
        truth=means["truth"].to_numpy(tiles.truth.dtype),
        patients=names,
        folds=tiles.folds[first],
    )
