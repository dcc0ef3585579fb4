"""How good held-out predictions are, with 95% intervals.

Two folds' models are not on one scale, and each leans toward its training patients, which runs against its test
patients. So patients are only ever ranked within a fold, and the slope has a baseline for each fold.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from vbiopsy.stats.bootstrap import Estimate
from vbiopsy.stats.classification import UNDEFINED, wilson
from vbiopsy.stats.outcomes.concordance import TIED_RISK, Pairs
from vbiopsy.stats.outcomes.newton import NoConvergence, maximize
from vbiopsy.stats.outcomes.sample import Kind
from vbiopsy.stats.prognosis.horizon import Standing
from vbiopsy.stats.prognosis.model import CLINICAL, COMBINED, MODELS
from vbiopsy.stats.prognosis.patients import Outcomes

MAIN_METRIC = {Kind.SURVIVAL: "c_index", Kind.BINARY: "auroc"}
PERFORMANCE_COLUMNS = ["model", "metric", "value", "ci_low", "ci_high"]


@dataclass(frozen=True)
class Measure:
    value: float
    influence: np.ndarray
    """How far each row moves the value."""

    def __sub__(self, other: "Measure") -> "Measure":
        return Measure(self.value - other.value, self.influence - other.influence)


class Judge:
    """Of a table of `validation.predict`, in which each patient has one row in each repeat."""

    def __init__(self, predictions: pd.DataFrame, kind: Kind, horizon: float) -> None:
        self.predictions = predictions
        self.horizon = horizon
        self.models = [name for name in MODELS if name in predictions]
        self.outcomes = Outcomes.of(predictions, kind)
        self.repeats = predictions["repeat"].nunique()
        self._fold = predictions.groupby(["repeat", "fold"]).ngroup().to_numpy()
        self._events = self.outcomes.informative // self.repeats

    def performance(self) -> pd.DataFrame:
        """performance.csv. A gain is the combined model's value less the clinical model's."""
        rows = self.ranking(MAIN_METRIC[self.outcomes.kind], self.harrell)
        if self.outcomes.kind is Kind.SURVIVAL:
            rows += self.ranking("uno_c_index", self.uno)
            rows += self.ranking("time_auc", self.auc_at(self.horizon))
        briers = {name: self.brier(name) for name in self.models}
        rows += [(name, "brier", self._interval(measure, floor=0)) for name, measure in briers.items()]
        rows.append((COMBINED, "brier_change", self._interval(briers[COMBINED] - briers[CLINICAL])))
        rows += [(name, "calibration_slope", self._interval(self.slope(name))) for name in self.models]
        rows += [(name, "observed_to_expected", self.observed_to_expected(name)) for name in self.models]
        return performance_table(rows)

    def ranking(self, metric: str, measure: Callable[[str], Measure]) -> list[tuple[str, str, Estimate]]:
        """Each model's estimate, and the gain."""
        measures = {name: measure(name) for name in self.models}
        rows = [(name, metric, self._share_interval(found)) for name, found in measures.items()]
        return [*rows, (COMBINED, f"{metric}_gain", self._interval(measures[COMBINED] - measures[CLINICAL]))]

    def harrell(self, name: str) -> Measure:
        """For a binary outcome, the AUROC."""
        return self._ranked(name, self._pairs, np.ones(len(self.outcomes)))

    def uno(self, name: str) -> Measure:
        """Over the events up to the horizon."""
        return self._ranked(name, self._pairs, self._standing.had_event * self._standing.weight**2)

    def auc_at(self, moment: float) -> Callable[[str], Measure]:
        """Those with the event by then against those without it: the cumulative and dynamic AUC."""
        standing = Standing.at(moment, self.outcomes)
        pairs = Pairs(np.zeros(len(self.outcomes)), standing.had_event, np.where(standing.weight > 0, self._fold, -1))
        return lambda name: self._ranked(name, pairs, standing.weight)

    def brier(self, name: str) -> Measure:
        return _mean(self._standing.weight * (self._standing.had_event - self.predictions[name].to_numpy()) ** 2)

    def slope(self, name: str) -> Measure:
        """The coefficient of the predictor when it is fitted to these patients. Below 1, risks are too extreme."""
        predictor = self.predictions[f"{name}_predictor"]
        centered = (predictor - predictor.groupby(self._fold).transform("mean")).to_numpy()
        spread = centered.std()
        undefined = Measure(np.nan, np.zeros(len(centered)))
        if spread <= TIED_RISK:
            return undefined
        model = self.outcomes.likelihood(self._fold)
        design = np.column_stack([model.intercepts, centered / spread])
        try:
            fit = maximize(model, design, np.zeros(design.shape[1]))
        except NoConvergence:
            return undefined
        influence = model.residuals(design, fit.beta) @ fit.covariance[-1]
        return undefined if fit.infinite[-1] else Measure(fit.beta[-1] / spread, influence / spread)

    def observed_to_expected(self, name: str) -> Estimate:
        observed = _mean(self._standing.weight * self._standing.had_event)
        expected = _mean(self.predictions[name].to_numpy())
        if not observed.value or not expected.value:
            return UNDEFINED
        logarithm = self._interval(_log(observed) - _log(expected))
        return Estimate(*np.exp([logarithm.value, logarithm.low, logarithm.high]).tolist())

    @cached_property
    def _pairs(self) -> Pairs:
        return Pairs(self.outcomes.time, self.outcomes.event, self._fold)

    @cached_property
    def _standing(self) -> Standing:
        return Standing.at(self.horizon, self.outcomes)

    def _ranked(self, name: str, pairs: Pairs, weight: np.ndarray) -> Measure:
        right, total = pairs.tallies(self.predictions[f"{name}_predictor"].to_numpy(), weight)
        if not total.any():
            return Measure(np.nan, total)
        value = right.sum() / total.sum()
        return Measure(value, 2 * (right - value * total) / total.sum())

    def _variance(self, measure: Measure) -> float:
        """That of one repeat, since repeats bring no new patients.

        Folds train on one another, which doubles the variance where there is little signal, so it is doubled.
        """
        overlap = 2 if self._fold.any() else 1
        return float(overlap * self.repeats * (measure.influence**2).sum())

    def _interval(self, measure: Measure, floor: float = -np.inf) -> Estimate:
        margin = stats.t.ppf(0.975, max(self._events - 1, 1)) * np.sqrt(self._variance(measure))
        return Estimate(measure.value, float(np.maximum(measure.value - margin, floor)), measure.value + margin)

    def _share_interval(self, measure: Measure) -> Estimate:
        if np.isnan(measure.value):
            return UNDEFINED
        variance = self._variance(measure)
        if measure.value == 0.5 and not variance:  # a model that ranks nobody
            return Estimate(0.5, 0.5, 0.5)
        return wilson(measure.value, variance, least=self._events, most=self._events * len(self.outcomes))


def performance_table(rows: list[tuple[str, str, Estimate]]) -> pd.DataFrame:
    cells = [(model, metric, found.value, found.low, found.high) for model, metric, found in rows]
    return pd.DataFrame(cells, columns=PERFORMANCE_COLUMNS)


def estimate_of(performance: pd.DataFrame, model: str, metric: str) -> Estimate:
    rows = performance[(performance["model"] == model) & (performance["metric"] == metric)]
    return Estimate(*rows[PERFORMANCE_COLUMNS[2:]].to_numpy(float)[0])


def _mean(values: np.ndarray) -> Measure:
    return Measure(float(values.mean()), (values - values.mean()) / len(values))


def _log(measure: Measure) -> Measure:
    return Measure(float(np.log(measure.value)), measure.influence / measure.value)
