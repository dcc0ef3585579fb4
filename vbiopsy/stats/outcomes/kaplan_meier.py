"""Kaplan-Meier curves. Groups are cut from the score alone, so no cut point can be chosen on the outcome."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vbiopsy.stats.bootstrap import Estimate
from vbiopsy.stats.outcomes.sample import Sample

GROUP_NAMES = {2: ("Low", "High"), 3: ("Low", "Middle", "High"), 4: ("Lowest", "Low", "High", "Highest")}


@dataclass(frozen=True)
class Curve:
    label: str
    steps: pd.DataFrame
    """`survival`, and the `low` and `high` ends of its pointwise 95% interval; indexed by time."""
    time: np.ndarray
    event: np.ndarray

    def at_risk(self, moment: float) -> int:
        return int((self.time >= moment).sum())

    def table(self) -> pd.DataFrame:
        """`group, time`, the steps, and the patients `at_risk`, with `events` and `censored` at each time."""
        table = self.steps.reset_index(names="time")
        table.insert(0, "group", self.label)
        table["at_risk"] = len(self.time) - np.searchsorted(np.sort(self.time), table["time"])
        for name, rows in {"events": self.event, "censored": ~self.event}.items():
            table[name] = pd.Series(self.time[rows]).value_counts().reindex(table["time"], fill_value=0).to_numpy()
        return table


@dataclass(frozen=True)
class ScoreCurves:
    score: str
    curves: tuple[Curve, ...]
    logrank_p: float


def fit_curve(label: str, time: np.ndarray, event: np.ndarray) -> Curve:
    from lifelines import KaplanMeierFitter

    fitted = KaplanMeierFitter().fit(time, event)
    steps = pd.concat([fitted.survival_function_, fitted.confidence_interval_], axis=1)
    return Curve(label, steps.set_axis(["survival", "low", "high"], axis=1), time, event)


def median_follow_up(time: np.ndarray, event: np.ndarray) -> Estimate:
    """By the reverse Kaplan-Meier method. A median or limit that the curve does not reach is NaN."""
    steps = fit_curve("", time, ~event).steps.round(10)  # a product of shares can miss one half by a rounding error
    return Estimate(*(float(steps.index[steps[name] <= 0.5].min()) for name in ("survival", "low", "high")))


def curves_by_score(score: pd.Series, sample: Sample, groups: int) -> ScoreCurves:
    """Cut at the quantiles of each fold. Equal scores stay together."""
    from lifelines.statistics import multivariate_logrank_test

    known = np.isfinite(score.to_numpy(float))
    sample, by_fold = sample.take(known), score[known].groupby(sample.fold[known])
    group = ((by_fold.rank() - 0.5) * groups // by_fold.transform("size")).to_numpy(int)
    curves = tuple(
        fit_curve(GROUP_NAMES[groups][code], sample.time[group == code], sample.event[group == code])
        for code in np.unique(group)
    )
    return ScoreCurves(str(score.name), curves, multivariate_logrank_test(sample.time, group, sample.event).p_value)
