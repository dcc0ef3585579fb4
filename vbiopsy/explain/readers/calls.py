"""How well each reader calls the class, and whether a second reading was better."""

from collections.abc import Iterator
from dataclasses import astuple

import numpy as np
import pandas as pd

from vbiopsy.explain.readers.answers import AFTER, BEFORE
from vbiopsy.explain.readers.marks import (
    with_limits,
)
from vbiopsy.explain.readers.study import CALL, CONFIDENCE, ITEM, READER, READING, SURENESS
from vbiopsy.stats.classification import accuracy_of_calls
from vbiopsy.stats.contingency import Method, contingency_test
from vbiopsy.stats.outcomes.concordance import auroc_with_interval, compare_aurocs


def call_accuracy(answers: pd.DataFrame, truth: pd.Series, positive: str, test: Method) -> pd.DataFrame:
    """A row for each reading of each reader. The AUROC, sensitivity and specificity are of `positive`."""
    rows = []
    for reader, calls, scores, graded in _readings(answers, positive):
        for reading, column in calls.items():
            call = column.dropna()
            label, score = truth[call.index], scores[reading].dropna().to_numpy()
            event = (label == positive).to_numpy()
            auroc = auroc_with_interval(score, event) if _two_of_each(event) else (np.nan,) * 3
            accuracy, tested = accuracy_of_calls(score > 0, event), contingency_test(pd.crosstab(call, label), test)
            shares = *astuple(accuracy.sensitivity), *astuple(accuracy.specificity)
            rows.append(
                (reader, reading, len(call), (call == label).mean(), *auroc, graded, *shares, tested.p, tested.test)
            )
    columns = [*with_limits("auroc"), "uses_confidence", *with_limits("sensitivity", "specificity"), "p", "test"]
    return pd.DataFrame(rows, columns=[READER, READING, "n", "accuracy", *columns])


def call_changes(answers: pd.DataFrame, truth: pd.Series, positive: str) -> pd.DataFrame:
    """DeLong's paired test for each reader with two readings, on the items called in both."""
    rows = []
    for reader, _, scores, _ in _readings(answers, positive):
        both = scores.reindex(columns=[BEFORE, AFTER]).dropna()
        event = (truth[both.index] == positive).to_numpy()
        if _two_of_each(event):
            readings = both[BEFORE].to_numpy(), both[AFTER].to_numpy()
            aurocs, change = (
                (auroc_with_interval(score, event)[0] for score in readings),
                compare_aurocs(*readings, event),
            )
            rows.append((reader, len(both), *aurocs, *astuple(change.difference), change.p))
    return pd.DataFrame(rows, columns=[READER, "n", "auroc_before", "auroc_after", *with_limits("change"), "p"])


def _readings(answers: pd.DataFrame, positive: str) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame, bool]]:
    """Each reader's calls and scores, [items, readings]. Confidence grades the scores only if every call has one."""
    for reader, own in answers.groupby(READER, sort=False):
        calls, sureness = (
            own[own["question"] == name].pivot(index=ITEM, columns=READING, values="answer")
            for name in (CALL, CONFIDENCE)
        )
        calls = calls[[reading for reading in (BEFORE, AFTER) if reading in calls]]
        signs = (2.0 * (calls == positive) - 1).where(calls.notna())
        grades = sureness.reindex_like(calls).map(lambda word: SURENESS.options.index(word) + 1, na_action="ignore")
        graded = bool((grades.notna() | calls.isna()).all(axis=None))
        yield str(reader), calls, signs * grades.astype(float) if graded else signs, graded


def _two_of_each(event: np.ndarray) -> bool:
    return bool(min(event.sum(), (~event).sum()) >= 2)
