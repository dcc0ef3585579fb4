"""What the answers of a reader study show."""

from dataclasses import dataclass, field

import pandas as pd

from vbiopsy.explain.readers.calls import call_accuracy, call_changes
from vbiopsy.explain.readers.features import feature_terms, feature_tests
from vbiopsy.explain.readers.preferences import preferences
from vbiopsy.explain.readers.study import CALL, CONFIDENCE, ITEM, Key
from vbiopsy.stats.contingency import Method
from vbiopsy.stats.odds_ratios import adjusted_odds_ratios, odds_ratio_curve


@dataclass(frozen=True, kw_only=True)
class Findings:
    """Each table is also a CSV file of its name. One whose question was not asked is empty."""

    positive: str = ""
    """The class that AUROCs, sensitivities and odds ratios are of."""
    calls: pd.DataFrame = field(default_factory=pd.DataFrame)
    changes: pd.DataFrame = field(default_factory=pd.DataFrame)
    features: pd.DataFrame = field(default_factory=pd.DataFrame)
    odds_ratios: pd.DataFrame = field(default_factory=pd.DataFrame)
    odds_ratio_curve: pd.DataFrame = field(default_factory=pd.DataFrame)
    preferences: pd.DataFrame = field(default_factory=pd.DataFrame)


def analyze(answers: pd.DataFrame, key: Key, positive: str, test: Method, seed: int) -> Findings:
    if key.study.design == "compare":
        return Findings(preferences=preferences(answers, key))
    truth, tables = key.table.set_index(ITEM)["label"], {}
    if len(calls := answers[answers["question"].isin([CALL, CONFIDENCE])]):
        tables["calls"] = call_accuracy(calls, truth, positive, test)
        tables["changes"] = call_changes(calls, truth, positive)
    if key.study.features:
        tables["features"] = feature_tests(answers, key, truth, test, seed)
    if not (terms := feature_terms(answers, key)).empty:
        event = (truth[terms.index] == positive).to_numpy()
        tables["odds_ratios"] = adjusted_odds_ratios(terms, event).assign(n=len(event), positives=event.sum())
        tables["odds_ratio_curve"] = odds_ratio_curve(terms, event, seed)
    return Findings(positive=positive, **tables)
