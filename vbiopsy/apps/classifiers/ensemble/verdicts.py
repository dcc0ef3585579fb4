"""From the members' probabilities to a score and a call for each tile, and for each patient or slide."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from vbiopsy.apps.classifiers.ensemble.cases import Cases
from vbiopsy.apps.classifiers.ensemble.settings import Combine, ThresholdSettings
from vbiopsy.classifiers.model import output_slices, scored_columns
from vbiopsy.classifiers.performance import Performance, measure
from vbiopsy.classifiers.predictions import NO_CALL, Predictions
from vbiopsy.core.errors import InputError
from vbiopsy.core.settings import Settings
from vbiopsy.scoring.targets import Target
from vbiopsy.stats.classification import sensitivity_threshold, youden_threshold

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


class Verdicts(NamedTuple):
    """On tiles, and on the patients or slides that they are pooled into."""

    tiles: Predictions
    pooled: Predictions

    @classmethod
    def join(cls, folds: Sequence["Verdicts"], cases: Cases) -> "Verdicts":
        tiles = Predictions.join([fold.tiles for fold in folds], cases.names)
        return cls(tiles, Predictions.join([fold.pooled for fold in folds], cases.units))

    @property
    def levels(self) -> tuple[Predictions, ...]:
        """Patients or slides first, unless each is only one tile."""
        return (self.tiles,) if len(self.pooled.names) == len(self.tiles.names) else (self.pooled, self.tiles)

    def measure(self) -> list[Performance]:
        """At each level, for the scores that have rows with both a label and a call."""
        called = (replace(one, truth=np.where(one.calls == NO_CALL, np.nan, one.truth)) for one in self.levels)
        return [each for level in called for each in measure(level) if each.truth.size]


def judge(rule: Rule, targets: tuple[Target, ...], predictions: np.ndarray, cases: Cases, fold: int = 0) -> Verdicts:
    """`predictions` is [members, tiles, outputs]."""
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
    scored = scored_columns(targets)
    tiles = Predictions(
        "tile", targets, cases.names, cases.patients, folds, values[:, scored], own[..., scored], calls, cases.truth
    )

    codes, names = pd.factorize(cases.units)
    values = _means(to_pool, codes)
    own = _means(own, codes)
    first = np.unique(codes, return_index=True)[1]
    pooled = replace(
        tiles.rows(first),
        level=cases.unit,
        names=names,
        values=values[:, scored],
        member_values=own[..., scored],
        calls=_calls(targets, values, rule.pooled_thresholds, own.mean(axis=1)),
        truth=cases.unit_truth[first],
    )
    return Verdicts(tiles, pooled)


def fit_rule(
    combine: Combine, targets: tuple[Target, ...], unseen: np.ndarray, cases: Cases, settings: ThresholdSettings
) -> Rule:
    """`unseen` [tiles, outputs] holds predictions for training tiles, each by a classifier that did not learn it."""
    rule = Rule(combine=combine, tile_thresholds={}, pooled_thresholds={})
    tiles = judge(rule, targets, unseen[None], cases).tiles
    rule = rule.model_copy(update={"tile_thresholds": _thresholds(tiles, settings)})
    pooled = judge(rule, targets, unseen[None], cases).pooled
    return rule.model_copy(update={"pooled_thresholds": _thresholds(pooled, settings)})


def _thresholds(predictions: Predictions, settings: ThresholdSettings) -> dict[str, float]:
    binary = {target.name for target in predictions.targets if len(target.classes) == 2}
    return {
        one.score: _threshold(one, settings) for one in measure(predictions) if one.score in binary and one.truth.size
    }


def _threshold(scored: Performance, settings: ThresholdSettings) -> float:
    if settings.threshold:
        return settings.threshold
    if not scored.varies:
        raise InputError(f"too few patients have each class of {scored.score} to fix a threshold; add patients")
    if settings.sensitivity:
        return sensitivity_threshold(scored.values, scored.truth, settings.sensitivity)
    return youden_threshold(scored.values, scored.truth)


def _means(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    means = pd.DataFrame(values.reshape(len(values), -1)).groupby(codes).mean()
    return means.to_numpy().reshape(-1, *values.shape[1:])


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
