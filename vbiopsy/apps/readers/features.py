"""Which of the features that readers marked go with the class."""

import numpy as np
import pandas as pd

from vbiopsy.apps.readers.marks import ALL_READERS, consensus, fleiss_kappa, latest, one_of_each_patient
from vbiopsy.apps.readers.study import READER, Key
from vbiopsy.core.tables import numbers
from vbiopsy.core.tables.cells import possible_marks
from vbiopsy.stats.contingency import Method, contingency_test
from vbiopsy.stats.discovery import q_values


def feature_tests(answers: pd.DataFrame, key: Key, cases: pd.DataFrame, test: Method, seed: int) -> pd.DataFrame:
    """A row for each level of each feature, with its count in each class: by consensus, then by reader."""
    rows, classes = [], sorted(cases["label"].unique())
    for question in key.study.features:
        marks = latest(answers, question)
        columns = {ALL_READERS: consensus(marks, question)} | (dict(marks.items()) if marks.shape[1] > 1 else {})
        for reader, column in columns.items():
            apart = one_of_each_patient(column.dropna().index, cases)
            counts = pd.crosstab(column[apart], cases.loc[apart, "label"])
            counts = counts.reindex(index=question.options, columns=classes, fill_value=0)
            tested, joint = contingency_test(counts, test, seed), reader == ALL_READERS
            ties, kappa = (column.isna().sum(), fleiss_kappa(marks, question)) if joint else (0, np.nan)
            rows += [
                (reader, question.name, level, *count, tested.p, tested.test, tested.least_expected, ties, kappa)
                for level, count in counts.iterrows()
            ]
    names = [READER, "feature", "level", *(f"n_{name}" for name in classes), "p", "test", "least_expected"]
    table = pd.DataFrame(rows, columns=[*names, "ties", "kappa"])
    tests = table.drop_duplicates([READER, "feature"])
    table.insert(names.index("p") + 1, "q", tests.groupby(READER)["p"].transform(q_values))
    table["q"] = table.groupby([READER, "feature"])["q"].transform("first")
    return table


def feature_terms(answers: pd.DataFrame, key: Key) -> pd.DataFrame:
    """The consensus as numbers, for the items that have all of it. Words are set against their first level."""
    terms = {}
    for question in key.study.features:
        agreed = consensus(latest(answers, question), question).dropna()
        if not len(agreed):
            continue
        if all(possible_marks(option) for option in question.options):
            terms[f"{question.name}, per unit"] = numbers(agreed.astype(object))
            continue
        baseline, *levels = question.options
        for level in levels:
            name = question.name if level == "present" else f"{question.name}: {level} against {baseline}"
            terms[name] = (agreed == level).astype(float)
    return pd.DataFrame(terms).dropna().sort_index()
