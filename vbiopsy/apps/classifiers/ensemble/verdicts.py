"""From the members' probabilities to a score and a call for each tile, and for each patient or slide."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from vbiopsy.apps.classifiers.ensemble.cases import Cases
from vbiopsy.apps.classifiers.ensemble.settings import Combine, ThresholdSettings
from vbiopsy.classifiers.model import output_slices, score_table
from vbiopsy.core.errors import InputError
from vbiopsy.core.settings import Settings
from vbiopsy.scoring.targets import Target
from vbiopsy.stats.classification import sensitivity_threshold, youden_threshold

NO_CALL = -1
MAJORITY = 0.5
# A tie of votes among several classes goes to the higher mean probability.
_TIE_BREAK = 1e-9


class Rule(Settings):
    """A target with two classes is called at its threshold, and one with more by the highest score."""

    combine: Combine
    tile_thresholds: dict[str, float]
    """For the mean probability or, with votes, for each member's."""
    pooled_thresholds: dict[str, float]
    """For a patient's or slide's mean score or, with votes, share of positive tiles. Absent if it had no label."""


@dataclass(frozen=True)
class Verdicts:
    """One row for each tile, patient or slide."""

    level: str
    targets: tuple[Target, ...]
    names: np.ndarray
    patients: np.ndarray
    folds: np.ndarray
    values: np.ndarray
    """[rows, outputs]"""
    member_values: np.ndarray
    """[rows, members, outputs]: each member's own mean probability."""
    calls: np.ndarray
    """[rows, targets]: the position of the class, or NO_CALL."""
    truth: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["Verdicts"], order: np.ndarray) -> "Verdicts":
        """The rows of all the parts, in the order in which `order` first has their names."""
        columns = [np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)[2:]]
        rows = np.argsort(pd.Index(pd.unique(order)).get_indexer(columns[0]), kind="stable")
        return cls(parts[0].level, parts[0].targets, *(column[rows] for column in columns))

    @property
    def scores(self) -> pd.DataFrame:
        return score_table(self.targets, self.values).set_axis(pd.Index(self.names, name=self.level))

    @property
    def called_classes(self) -> pd.DataFrame:
        columns = {
            f"{target.name} call": pd.Categorical.from_codes(calls, target.classes)
            for target, calls in zip(self.targets, self.calls.T, strict=True)
            if (calls != NO_CALL).any()
        }
        return pd.DataFrame(columns, pd.Index(self.names, name=self.level))


def judge(
    rule: Rule, targets: tuple[Target, ...], predictions: np.ndarray, cases: Cases, fold: int = 0
) -> tuple[Verdicts, Verdicts]:
    """From `predictions` [members, tiles, outputs] to the verdicts on tiles, and on patients or slides."""
    own = predictions.astype(float).transpose(1, 0, 2)
    mean = own.mean(axis=1)
    if rule.combine == "average" or len(predictions) == 1:
        values = mean
        calls = _calls(targets, mean, rule.tile_thresholds)
    else:
        values = np.mean([_votes(targets, _calls(targets, one, rule.tile_thresholds), one) for one in predictions], 0)
        calls = _calls(targets, values, dict.fromkeys(rule.tile_thresholds, MAJORITY), mean)
    to_pool = mean if rule.combine == "average" else _votes(targets, calls, mean)
    folds = np.full(len(mean), fold)
    tiles = Verdicts("tile", targets, cases.names, cases.patients, folds, values, own, calls, cases.truth)

    codes, names = pd.factorize(cases.units)
    first = np.unique(codes, return_index=True)[1]

    def pooled(table: np.ndarray) -> np.ndarray:
        return (
            pd.DataFrame(table.reshape(len(table), -1)).groupby(codes).mean().to_numpy().reshape(-1, *table.shape[1:])
        )

    values = pooled(to_pool)
    own = pooled(own)
    calls = _calls(targets, values, rule.pooled_thresholds, own.mean(axis=1))
    patients = cases.patients[first]
    truth = cases.unit_truth[first]
    return tiles, Verdicts(cases.unit, targets, names, patients, folds[first], values, own, calls, truth)


def fit_rule(
    combine: Combine, targets: tuple[Target, ...], unseen: np.ndarray, cases: Cases, settings: ThresholdSettings
) -> Rule:
    """`unseen` [tiles, outputs] holds predictions for training tiles, each by a classifier that did not learn it."""
    rule = Rule(
        combine=combine, tile_thresholds=_thresholds(targets, unseen, cases.truth, settings), pooled_thresholds={}
    )
    _, pooled = judge(rule, targets, unseen[None], cases)
    return rule.model_copy(update={"pooled_thresholds": _thresholds(targets, pooled.values, pooled.truth, settings)})


def _thresholds(
    targets: Sequence[Target], values: np.ndarray, truth: np.ndarray, settings: ThresholdSettings
) -> dict[str, float]:
    thresholds = {}
    for target, outputs, labels in zip(targets, output_slices(targets), truth.T, strict=True):
        known = ~np.isnan(labels)
        if len(target.classes) == 2 and known.any():
            scores = values[known, outputs.start + 1]
            positive = labels[known] == 1
            if not settings.threshold and len(set(positive)) < 2:
                raise InputError(f"too few patients have each class of {target.name} to fix a threshold; add patients")
            thresholds[target.name] = settings.threshold or (
                sensitivity_threshold(scores, positive, settings.sensitivity)
                if settings.sensitivity
                else youden_threshold(scores, positive)
            )
    return thresholds


def _calls(
    targets: Sequence[Target], values: np.ndarray, thresholds: Mapping[str, float], mean: np.ndarray | None = None
) -> np.ndarray:
    calls = np.full((len(values), len(targets)), NO_CALL)
    ranked = values if mean is None else values + _TIE_BREAK * mean
    for column, (target, outputs) in enumerate(zip(targets, output_slices(targets), strict=True)):
        if len(target.classes) > 2:
            calls[:, column] = ranked[:, outputs].argmax(axis=1)
        elif target.name in thresholds:
            calls[:, column] = values[:, outputs.start + 1] >= thresholds[target.name]
    return calls


def _votes(targets: Sequence[Target], calls: np.ndarray, values: np.ndarray) -> np.ndarray:
    """1 for the class that was called and 0 for the others. A number keeps its value."""
    parts = zip(targets, output_slices(targets), calls.T, strict=True)
    return np.hstack([np.eye(each.outputs)[call] if each.classes else values[:, own] for each, own, call in parts])
