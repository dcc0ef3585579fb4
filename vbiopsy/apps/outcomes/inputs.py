"""The tables that `vbiopsy survival` finds beside the scores."""

from pathlib import Path

import pandas as pd

from vbiopsy.core.errors import InputError, naming, some_of
from vbiopsy.core.tables import find_column, read_keyed, read_table
from vbiopsy.core.tables.held import exists
from vbiopsy.inputs.persons import person_column
from vbiopsy.packs.scores import MEANINGS_FILE
from vbiopsy.runs.folder import writer_of
from vbiopsy.stats.outcomes.events import read_events

# Where a score's verdict is, in order of preference: file, column of names, column of verdicts.
VERDICTS = (("score_status.csv", "score", "passed_crossval"), ("agreement.csv", "target", "significant"))


def read_study_persons(folds_file: Path) -> pd.Series | None:
    """Whose each row is, where a study's folds.csv says."""
    if not exists(folds_file):
        return None
    table = read_keyed(folds_file, expect=["fold"])
    name = person_column(table.columns)
    return table[name] if name else None


def read_folds(path: Path, scored: pd.Index) -> pd.Series:
    table = read_keyed(path, expect=["fold"])
    with naming(path):
        folds = table[find_column(table, "fold")].reindex(scored)
    if folds.isna().any():
        raise InputError(
            f"{path} gives no fold for {some_of(scored[folds.isna()])}; if the scores are from another study, "
            "move them to a folder of their own, or give that study's file with --folds"
        )
    return folds


def read_verdicts(folder: Path) -> pd.Series | None:
    """Whether each score passed cross-validation, if the folder says."""
    for file, names, verdicts in VERDICTS:
        path = folder / file
        if path.is_file():
            table = read_table(path, expect=[names, verdicts])
            with naming(path):
                passed = read_events(table[find_column(table, verdicts)], (), "True or False").happened == 1
                return passed.groupby(table[find_column(table, names)]).all()
    return None


def read_meanings(folder: Path) -> pd.DataFrame:
    """What each score stands for, if a command of vbiopsy has said so in this folder; else no rows."""
    if not writer_of(folder / MEANINGS_FILE):
        return pd.DataFrame(columns=["score", "meaning"])
    words = dict.fromkeys(["score", "meaning", "higher_means", "tissue"], str)
    return pd.read_csv(folder / MEANINGS_FILE, dtype=words, keep_default_na=False, na_values=[""])
