"""Several readers' answers to one question, and what the tables of findings share."""

import numpy as np
import pandas as pd

from vbiopsy.apps.readers.answers import AFTER
from vbiopsy.apps.readers.study import ITEM, READER, READING, Question

ALL_READERS = "all readers"


def latest(answers: pd.DataFrame, question: Question) -> pd.DataFrame:
    """[items, readers]. Where a reader answered twice, the second answer counts."""
    rows = answers[answers["question"] == question.name].sort_values(READING, key=lambda words: words == AFTER)
    return rows.drop_duplicates([READER, ITEM], keep="last").pivot(index=ITEM, columns=READER, values="answer")


def one_of_each_patient(items: pd.Index, cases: pd.DataFrame) -> pd.Index:
    """The key's first of these items for each patient and class: a test of counts takes each item for a patient."""
    return cases[cases.index.isin(items)].drop_duplicates(["label", "group"]).index


def consensus(marks: pd.DataFrame, question: Question) -> pd.Series:
    """Each item's most common answer; missing where two are as common."""
    votes = _votes(marks, question)
    return votes.idxmax(axis=1).where(votes.eq(votes.max(axis=1), axis=0).sum(axis=1) == 1)


def _votes(marks: pd.DataFrame, question: Question) -> pd.DataFrame:
    return pd.DataFrame({option: (marks == option).sum(axis=1) for option in question.options})


def fleiss_kappa(marks: pd.DataFrame, question: Question) -> float:
    """Over the items that at least two readers answered, however many did."""
    votes = _votes(marks, question).to_numpy()
    votes = votes[votes.sum(axis=1) > 1]
    if np.count_nonzero(votes.sum(axis=0)) < 2:
        return np.nan
    readers = votes.sum(axis=1)
    observed = ((votes * (votes - 1)).sum(axis=1) / (readers * (readers - 1))).mean()
    expected = ((votes.sum(axis=0) / votes.sum()) ** 2).sum()
    return float((observed - expected) / (1 - expected))


def with_limits(*names: str) -> list[str]:
    """The columns of values with intervals."""
    return [f"{name}{end}" for name in names for end in ("", "_low", "_high")]
