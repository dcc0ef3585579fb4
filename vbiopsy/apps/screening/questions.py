"""A table of markers as yes-or-no questions, one for each marker, class and cohort that has enough patients."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

LEAST_IN_A_CLASS = 5
EVERYONE = "all"


@dataclass(frozen=True, eq=False)
class Question:
    cohort: str
    marker: str
    positive: str
    answers: pd.Series
    """True or False, by patient."""

    def is_testable(self, folds: int) -> bool:
        return min(self.answers.sum(), (~self.answers).sum()) >= max(LEAST_IN_A_CLASS, folds)


def questions(markers: Mapping[str, pd.Series], cohorts: pd.Series, positive: str | None = None) -> Iterator[Question]:
    """Numbers are cut at their cohort's median. Of two classes the later is positive; of more, each in turn.

    A marker that has the class `positive` is asked about that one alone.
    """
    for cohort, members in cohorts.groupby(cohorts):
        for marker, column in markers.items():
            values = column[column.index.isin(members.index)].dropna().sort_index()
            for name, answers in _classes(values, positive) if len(values) else ():
                yield Question(str(cohort), marker, name, answers)


def _classes(values: pd.Series, positive: str | None) -> list[tuple[str, pd.Series]]:
    if not isinstance(values.dtype, pd.CategoricalDtype):
        median = values.median()
        if median == values.max():
            return [(f"≥ {median:.4g}", values >= median)]
        return [(f"> {median:.4g}", values > median)]
    classes = list(values.cat.categories)
    present = [name for name in classes if (values == name).any()]
    named = [name for name in classes if positive and name.casefold() == positive.casefold()]
    return [(name, values == name) for name in named or (present if len(present) > 2 else present[-1:])]
