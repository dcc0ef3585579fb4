"""How well a classifier's scores match the labels, by tile and by patient, and how well they survive redrawing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from vbiopsy.scoring.labels import Labels
from vbiopsy.stats.agreement import Design, agreement
from vbiopsy.stats.bootstrap import Estimate
from vbiopsy.stats.classification import UNDEFINED, auroc
from vbiopsy.stats.precision import average_precision

Level = Literal["patient", "tile"]

MOST_MIXED_SHARE = 0.1


@dataclass(frozen=True)
class Predictions:
    """Scores of tiles, from `score_table`, with all that is needed to judge them."""

    scores: pd.DataFrame
    labels: Labels
    groups: np.ndarray
    folds: np.ndarray | None = None
    """Which model scored each tile, if they are out of fold."""

    def rows(self, chosen: np.ndarray) -> "Predictions":
        folds = None if self.folds is None else self.folds[chosen]
        return Predictions(self.scores.iloc[chosen], self.labels.rows(chosen), self.groups[chosen], folds)

    @property
    def by_patient(self) -> pd.DataFrame:
        return self.scores.groupby(self.groups).mean().rename_axis("patient")

    @property
    def patient_folds(self) -> pd.Series:
        return pd.Series(0 if self.folds is None else self.folds, self.groups).groupby(level=0).first()


@dataclass(frozen=True)
class Performance:
    """Of one score. A class has an AUROC and an average precision, and a number a correlation."""

    score: str
    level: Level
    is_class: bool
    points: pd.DataFrame
    """`group, fold, predicted, truth`, for what was judged."""
    auroc: Estimate = UNDEFINED
    ap: Estimate = UNDEFINED
    r: Estimate = UNDEFINED
    p: float = np.nan


@dataclass(frozen=True)
class Consistency:
    """One row of the paper's Tables 2 to 4."""

    cohort: str
    points: pd.DataFrame
    """`real, redrawn`: each patient's mean score."""
    r: Estimate
    p: float
    real: Performance
    redrawn: Performance


def measure_performance(predictions: Predictions, level: Level, seed: int = 0) -> list[Performance]:
    """A patient's score is the mean of its tiles'. Numbers are judged by patient only.

    A patient whose tiles differ in class has no class of its own, and is left out at that level. Where that is common,
    the label belongs to the tiles, and there is no result by patient.
    """
    folds, results = predictions.folds, []
    for target, values in zip(predictions.labels.targets, predictions.labels.values.T, strict=True):
        kinds = pd.Series(values).dropna().groupby(predictions.groups[~np.isnan(values)]).nunique()
        mixed = kinds.index[kinds > 1] if target.classes and level == "patient" else []
        if len(mixed) > MOST_MIXED_SHARE * len(kinds) or (level == "tile" and not target.classes):
            continue
        for score, output in zip(target.meanings, target.scored_outputs, strict=True):
            points = pd.DataFrame(
                {
                    "group": predictions.groups,
                    "fold": 0 if folds is None else folds,
                    "predicted": predictions.scores[score].to_numpy(float),
                    "truth": (values == output).astype(float) if target.classes else values,
                }
            )[~np.isnan(values) & ~pd.Series(predictions.groups).isin(mixed)]
            if level == "patient":
                points = points.groupby(["group", "fold"], as_index=False).mean()
            results.append(_judge(score, level, bool(target.classes), points, folds is not None, seed))
    return results


def leading(performances: Sequence[Performance]) -> list[Performance]:
    """One result for each score: that by patient if there is one, else that by tile."""
    by_patient = {each.score for each in performances if each.level == "patient"}
    return [each for each in performances if each.level == "patient" or each.score not in by_patient]


def measure_consistency(cohort: str, real: Predictions, redrawn: Predictions, seed: int = 0) -> list[Consistency]:
    """For each score of the same tiles, real and redrawn."""
    of_real, of_redrawn, folds, results = real.by_patient, redrawn.by_patient, real.patient_folds.to_numpy(), []
    sides = (
        leading([*measure_performance(each, "patient", seed), *measure_performance(each, "tile", seed)])
        for each in (real, redrawn)
    )
    for one, other in zip(*sides, strict=True):
        points = pd.DataFrame({"real": of_real[one.score], "redrawn": of_redrawn[one.score]})
        r, p = _correlation(points["redrawn"], points["real"], Design(folds[None], cross_validated=False))
        results.append(Consistency(cohort, points, r, p, one, other))
    return results


def _judge(score: str, level: Level, is_class: bool, points: pd.DataFrame, folded: bool, seed: int) -> Performance:
    predicted, truth, groups, folds = (points[name].to_numpy() for name in ("predicted", "truth", "group", "fold"))
    if len(set(truth)) < 2:
        return Performance(score, level, is_class, points)
    if is_class:
        ranking = auroc(predicted, truth == 1, groups, folds if folded else None)
        return Performance(score, level, True, points, ranking, average_precision(predicted, truth == 1, groups, seed))
    r, p = _correlation(points["predicted"], points["truth"], Design(folds[None], cross_validated=folded))
    return Performance(score, level, False, points, r=r, p=p)


def _correlation(predicted: pd.Series, truth: pd.Series, design: Design) -> tuple[Estimate, float]:
    row = agreement(predicted.to_numpy(float)[None, :, None], truth.to_frame(), design, fdr=0.05).iloc[0]
    return Estimate(row["r"], row["ci_low"], row["ci_high"]), row["p"]


def counts(performance: Performance) -> dict[str, int | None]:
    positives = int(performance.points["truth"].sum()) if performance.is_class else None
    return {"n": len(performance.points), "positives": positives}
