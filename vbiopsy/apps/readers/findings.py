"""What the answers of a reader study show."""

from dataclasses import dataclass, field

import pandas as pd

from vbiopsy.apps.readers.calls import call_accuracy, call_changes
from vbiopsy.apps.readers.features import feature_terms, feature_tests
from vbiopsy.apps.readers.marks import one_of_each_patient
from vbiopsy.apps.readers.preferences import preferences
from vbiopsy.apps.readers.study import CALL, CONFIDENCE, ITEM, Key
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
    cases = key.table.set_index(ITEM)
    tables = {}
    calls = answers[answers["question"].isin([CALL, CONFIDENCE])]
    if len(calls):
        tables["calls"] = call_accuracy(calls, cases, positive, test)
        tables["changes"] = call_changes(calls, cases, positive)
    if key.study.features:
        tables["features"] = feature_tests(answers, key, cases, test, seed)
    terms = feature_terms(answers, key)
    if not terms.empty:
        terms = terms[terms.index.isin(one_of_each_patient(terms.index, cases))]
        event = (cases.loc[terms.index, "label"] == positive).to_numpy()
        tables["odds_ratios"] = adjusted_odds_ratios(terms, event).assign(n=len(event), positives=event.sum())
        tables["odds_ratio_curve"] = odds_ratio_curve(terms, event, seed)
    return Findings(positive=positive, **tables)
