"""The numbers of the figures: calibration, the decision curve, the AUC over time, and the risk groups."""

import numpy as np
import pandas as pd

from vbiopsy.stats.bootstrap import Estimate
from vbiopsy.stats.classification import share
from vbiopsy.stats.outcomes.kaplan_meier import fit_curve
from vbiopsy.stats.outcomes.sample import Kind
from vbiopsy.stats.prognosis.horizon import FEWEST_ON_A_SIDE, Standing, observed_risk
from vbiopsy.stats.prognosis.metrics import Judge, performance_table
from vbiopsy.stats.prognosis.model import COMBINED
from vbiopsy.stats.prognosis.patients import Outcomes

THRESHOLDS = np.arange(1, 100) / 100
EVENTS_IN_A_BIN = 15
AUC_TIMES = 8


def calibration(judge: Judge) -> pd.DataFrame:
    """The first repeat, in 3 to 10 bins. Patients are binned by their rank in their fold, so equal risks share one."""
    first = judge.predictions[judge.predictions["repeat"] == 1]
    bins = np.clip(Standing.at(judge.horizon, judge.outcomes).fewer_side // judge.repeats // EVENTS_IN_A_BIN, 3, 10)
    parts = []
    for name in judge.models:
        by_fold = first[f"{name}_predictor"].round(9).groupby(first["fold"])
        place = (by_fold.rank() - 0.5) * bins // by_fold.transform("size")
        parts.append(_risks(judge, name, place.astype(int) + 1).rename_axis("bin").reset_index().assign(model=name))
    return pd.concat(parts).set_index("model").reset_index()


def risk_groups(judge: Judge) -> pd.DataFrame:
    """The combined model's groups in the first repeat, by their numbers."""
    return _risks(judge, COMBINED, judge.predictions["risk_group"])


def decision_curve(judge: Judge) -> pd.DataFrame:
    """The net benefit of acting on risks from each threshold up (Vickers and Elkin 2006), over all repeats."""

    def net_benefit(acted_on: np.ndarray, threshold: float) -> float:
        if not acted_on.any():
            return 0.0
        risk = observed_risk(judge.horizon, judge.outcomes.take(acted_on))
        return float(acted_on.mean() * (risk - (1 - risk) * threshold / (1 - threshold)))

    risks = {name: judge.predictions[name].to_numpy() for name in judge.models}
    risks["everyone"] = np.ones(len(judge.outcomes))
    benefits = {name: [net_benefit(risk >= cut, cut) for cut in THRESHOLDS] for name, risk in risks.items()}
    return pd.DataFrame({"threshold": THRESHOLDS} | benefits)


def auc_over_time(judge: Judge) -> pd.DataFrame:
    """Between the 10th and 90th percentile of the events' times, where enough patients are on each side."""
    first, last = np.quantile(judge.outcomes.time[judge.outcomes.event], [0.1, 0.9])
    parts = []
    for moment in np.unique(np.linspace(first, last, AUC_TIMES)):
        if Standing.at(moment, judge.outcomes).fewer_side >= FEWEST_ON_A_SIDE * judge.repeats:
            *of_models, _ = judge.ranking("time_auc", judge.auc_at(moment))
            parts.append(performance_table(of_models).assign(time=moment))
    columns = ["model", "time", "value", "ci_low", "ci_high"]
    return pd.concat(parts, ignore_index=True)[columns] if parts else pd.DataFrame(columns=columns)


def _risks(judge: Judge, name: str, groups: pd.Series) -> pd.DataFrame:
    rows = {}
    for group, members in judge.predictions[judge.predictions["repeat"] == 1].groupby(groups):
        outcomes = Outcomes.of(members, judge.outcomes.kind)
        observed = _observed(outcomes, judge.horizon)
        counts = len(members), int(outcomes.event.sum())
        rows[group] = (*counts, members[name].mean(), observed.value, observed.low, observed.high)
    columns = ["patients", "events", "predicted", "observed", "observed_low", "observed_high"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)


def _observed(outcomes: Outcomes, horizon: float) -> Estimate:
    by_then = outcomes.event & (outcomes.time <= horizon)
    if outcomes.kind is Kind.BINARY or not by_then.any():  # Greenwood's interval has no width before the first event
        return share(by_then[by_then | (outcomes.time >= horizon)])
    step = fit_curve("", outcomes.time, outcomes.event).steps.loc[:horizon].iloc[-1]
    return Estimate(1 - step["survival"], 1 - step["high"], 1 - step["low"])
