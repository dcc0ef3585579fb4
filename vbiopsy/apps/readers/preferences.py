"""Which source readers pick in a comparison."""

import numpy as np
import pandas as pd
from statsmodels.stats.proportion import proportion_confint

from vbiopsy.apps.readers.marks import ALL_READERS, latest, with_limits
from vbiopsy.apps.readers.study import ITEM, READER, REFERENCE, Key
from vbiopsy.stats.discovery import q_values
from vbiopsy.stats.votes import preference_p


def preferences(answers: pd.DataFrame, key: Key) -> pd.DataFrame:
    """For each question and source: how often it was picked, by all readers together and by each of several."""
    panels = key.table[key.table["panel"] != REFERENCE].pivot(index=ITEM, columns="label", values="panel")
    rows = []
    for question in key.study.questions:
        marks = latest(answers, question)
        by_reader = {ALL_READERS: marks} | {name: marks[[name]] for name in marks if marks.shape[1] > 1}
        for reader, own in by_reader.items():
            letters = panels.loc[own.index]
            votes = np.column_stack([own.eq(letters[source], axis=0).sum(axis=1) for source in letters]).astype(int)
            answered, decided = own.notna().sum(axis=1).to_numpy(), votes.any(axis=1)
            for column, source in enumerate(letters if answered.any() else ()):
                picked = votes[:, column].sum()
                share = picked / answered.sum()
                items = np.count_nonzero(answered)
                interval = proportion_confint(share * items, items, method="wilson")
                most = np.count_nonzero(2 * votes[:, column] > answered)
                p = preference_p(votes[decided], column) if decided.any() else np.nan
                rows.append((reader, question.name, source, picked, answered.sum(), share, *interval, most, items, p))
    columns = [READER, "question", "source", "picked", "answers", *with_limits("share"), "items_won", "items", "p"]
    table = pd.DataFrame(rows, columns=columns)
    return table.assign(q=table.groupby(READER)["p"].transform(q_values))
