"""What `survival` and `network` do alike: which columns are scores, which rows are one person, and what was joined."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from vbiopsy.apps.outcomes.clinical_table import ClinicalTable
from vbiopsy.apps.outcomes.inputs import read_meanings, read_study_persons
from vbiopsy.core.barcodes import is_normal_sample
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.tables import read_features, read_table
from vbiopsy.inputs.columns import is_bookkeeping, outcome_columns
from vbiopsy.inputs.copies import close_pairs
from vbiopsy.inputs.identifiers import require_identifiers
from vbiopsy.inputs.persons import group_persons, person_column, persons_note


@dataclass(frozen=True)
class ScoreTable:
    path: Path
    values: pd.DataFrame
    identifier: str
    persons: pd.Series | None
    notes: tuple[str, ...]

    @property
    def patients(self) -> pd.Index:
        """Those who have any score."""
        return self.values.dropna(how="all").index


def read_scores(path: Path) -> ScoreTable:
    table = read_features(path)
    require_identifiers(table.identifier, table.values.index, path)
    normal = [name for name in table.values.index if is_normal_sample(name)]
    values = table.values.drop(index=normal)
    bookkeeping = [name for name in values if is_bookkeeping(name)]
    of_pack = set(read_meanings(path.parent)["score"])
    outcomes = [name for name in outcome_columns(values) if name not in of_pack and not _is_prediction(values[name])]
    set_aside = {
        "Columns of text": table.text_columns,
        "Columns that are no scores": bookkeeping,
        "Columns that are named as outcomes": outcomes,
        "Barcodes of normal tissue": normal,
    }
    notes = [
        f"{what} in {path.name} were set aside: {some_of(names, 10)}." for what, names in set_aside.items() if names
    ]
    if outcomes:
        notes.append("If one of those is a score, add `_score` to its name.")
    values = values.drop(columns=[*bookkeeping, *outcomes])
    if values.empty:
        raise InputError(f"{path} has no scores; rename any column that is one. {' '.join(notes)}")
    person = person_column([*table.text_columns, *bookkeeping])
    stated = read_table(path).set_index(table.identifier)[person] if person else None
    return ScoreTable(path, values, table.identifier, stated, (*table.notes, *notes))


def find_persons(scores: ScoreTable, clinical: ClinicalTable, folds_file: Path) -> tuple[pd.Series, list[str]]:
    """Each scored row's person, and what the results should say of that."""
    of_study = read_study_persons(folds_file)
    stated = [column for column in (of_study, clinical.persons, scores.persons) if column is not None]
    # A study has compared the rows that went into it. Its scores can be equal for everyone whom one model predicted.
    compared = [scores.values.loc[scores.patients]] if of_study is None else []
    persons = group_persons(scores.values.index, stated, clinical.files, compared)
    notes = persons_note(persons)
    close = [pair for table in compared for pair in close_pairs(table) if persons[pair[0]] != persons[pair[1]]]
    if close:
        notes.append(
            f"{some_of((' and '.join(pair) for pair in close), 3)} have nearly the same scores. They count as "
            "different people; if they are not, say so in a column `person`."
        )
    return persons, notes


def joined_note(scores: ScoreTable, clinical: ClinicalTable, clinical_path: Path) -> str:
    return f"Joined '{scores.identifier}' of {scores.path.name} with '{clinical.identifier}' of {clinical_path.name}."


def _is_prediction(values: pd.Series) -> bool:
    """A column `recurrence` of probabilities or log odds predicts that outcome. One of codes or times is it."""
    known = values.dropna()
    return bool((known % 1 != 0).any() and (known.max() <= 1 or known.quantile(0.1) < 0))
