"""How well each reader calls the class, and whether a second reading was better."""

from collections.abc import Iterator
from dataclasses import astuple

import numpy as np
import pandas as pd

from vbiopsy.apps.readers.answers import AFTER, BEFORE
from vbiopsy.apps.readers.marks import one_of_each_patient, with_limits
from vbiopsy.apps.readers.study import CALL, CONFIDENCE, ITEM, READER, READING, SURENESS
from vbiopsy.stats.classification import UNDEFINED, accuracy_of_calls, auroc, auroc_difference, auroc_difference_p
from vbiopsy.stats.contingency import Method, contingency_test

# A reader who graded fewer of the calls is judged by the calls alone.
LEAST_SHARE_GRADED = 0.5


def call_accuracy(answers: pd.DataFrame, cases: pd.DataFrame, positive: str, test: Method) -> pd.DataFrame:
    """A row for each reading of each reader. `cases` has each item's `label` and `group`.

    The AUROC, sensitivity and specificity are of `positive`.
    """
    rows = []
    for reader, calls, grades in _readings(answers):
        for reading in calls:
            call = calls[reading].dropna()
            grade = grades.loc[call.index, reading]
            graded = _is_graded(grade)
            label = cases.loc[call.index, "label"]
            patients = cases.loc[call.index, "group"].to_numpy()
            event = (label == positive).to_numpy()
            score = _scores(call == positive, grade, graded)
            area = auroc(score, event, patients) if _two_of_each(event) else UNDEFINED
            accuracy = accuracy_of_calls(score > 0, event, patients)
            apart = one_of_each_patient(call.index, cases)
            tested = contingency_test(pd.crosstab(call[apart], label[apart]), test)
            counts = len(call), (call == label).mean()
            shares = *astuple(accuracy.sensitivity), *astuple(accuracy.specificity)
            rows.append(
                (reader, reading, *counts, *astuple(area), graded, *shares, tested.p, tested.test, grade.count())
            )
    columns = [*with_limits("auroc"), "uses_confidence", *with_limits("sensitivity", "specificity"), "p", "test"]
    return pd.DataFrame(rows, columns=[READER, READING, "n", "accuracy", *columns, "n_with_confidence"])


def call_changes(answers: pd.DataFrame, cases: pd.DataFrame, positive: str) -> pd.DataFrame:
    """The paired test for each reader with two readings, on the items called in both."""
    rows = []
    for reader, calls, grades in _readings(answers):
        both = calls.reindex(columns=[BEFORE, AFTER]).dropna()
        event = (cases.loc[both.index, "label"] == positive).to_numpy()
        if not _two_of_each(event):
            continue
        grade = grades.loc[both.index]
        graded = _is_graded(grade[BEFORE]) and _is_graded(grade[AFTER])
        before, after = (_scores(both[reading] == positive, grade[reading], graded) for reading in (BEFORE, AFTER))
        patients = cases.loc[both.index, "group"].to_numpy()
        areas = auroc(before, event).value, auroc(after, event).value
        change = auroc_difference(after, before, event, patients)
        p = auroc_difference_p(after, before, event, patients)
        limits = (np.nan, np.nan) if np.isnan(p) else (change.low, change.high)
        rows.append((reader, len(both), *areas, change.value, *limits, p, graded))
    columns = ["auroc_before", "auroc_after", *with_limits("change"), "p", "uses_confidence"]
    return pd.DataFrame(rows, columns=[READER, "n", *columns])


def _readings(answers: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """Each reader's calls, and their confidence from 1 up; both [items, readings]."""
    for reader, own in answers.groupby(READER, sort=False):
        calls, sureness = (
            own[own["question"] == name].pivot(index=ITEM, columns=READING, values="answer")
            for name in (CALL, CONFIDENCE)
        )
        calls = calls[[reading for reading in (BEFORE, AFTER) if reading in calls]]
        grades = sureness.reindex_like(calls).map(lambda word: SURENESS.options.index(word) + 1, na_action="ignore")
        yield str(reader), calls, grades.astype(float)


def _is_graded(grade: pd.Series) -> bool:
    return bool(grade.notna().mean() >= LEAST_SHARE_GRADED)


def _scores(called: pd.Series, grade: pd.Series, graded: bool) -> np.ndarray:
    """A call that lacks its confidence takes the reader's median, so that one blank does not discard the others."""
    signs = np.where(called, 1.0, -1.0)
    return signs * grade.fillna(grade.median()).to_numpy() if graded else signs


def _two_of_each(event: np.ndarray) -> bool:
    return bool(min(event.sum(), (~event).sum()) >= 2)
