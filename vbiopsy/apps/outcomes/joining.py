"""What the outcome commands do alike: which columns are scores, which rows are one person, and what was joined."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from vbiopsy.apps.outcomes.clinical_table import ClinicalTable, read_clinical
from vbiopsy.apps.outcomes.inputs import read_meanings, read_study_persons
from vbiopsy.apps.outcomes.options import NetworkOptions, PrognosisOptions, SurvivalOptions
from vbiopsy.apps.outcomes.origin import origin_meanings, origin_notices, refuse_leaked_outcome, refuse_learned_outcome
from vbiopsy.core.barcodes import is_normal_sample
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.tables import column_key, find_column, read_features, read_table
from vbiopsy.inputs.columns import is_bookkeeping, outcome_columns
from vbiopsy.inputs.copies import close_pairs
from vbiopsy.inputs.identifiers import require_identifiers
from vbiopsy.inputs.persons import group_persons, person_column, persons_note
from vbiopsy.stats.outcomes.clinical import SurvivalColumns, settle_visits
from vbiopsy.stats.outcomes.selection import read_conditions
from vbiopsy.stats.settings import SurvivalSettings


@dataclass(frozen=True)
class ScoreTable:
    path: Path
    values: pd.DataFrame
    identifier: str
    persons: pd.Series | None
    notes: tuple[str, ...]

    def named(self, names: Sequence[str]) -> pd.DataFrame:
        """Those scores, or all if none is named."""
        try:
            found = list(dict.fromkeys(find_column(self.values, name) for name in names))
        except InputError as error:
            raise InputError(" ".join([f"{self.path}: {error}.", *self.notes])) from error
        return self.values[found] if found else self.values


@dataclass(frozen=True)
class ScoresWithOutcomes:
    scores: pd.DataFrame
    clinical: pd.DataFrame
    """The columns that were asked for, as text, under the scores' names of the patients."""
    facts: pd.DataFrame
    """The whole clinical table, and the scores that the user wants described."""
    persons: pd.Series
    meanings: pd.DataFrame
    notes: tuple[str, ...]
    notices: tuple[str, ...]
    """Warnings that come first on the page."""


def join_outcomes(
    options: SurvivalOptions | NetworkOptions | PrognosisOptions,
    outcomes: Sequence[str],
    factors: Sequence[str],
    timed: SurvivalColumns | None,
    settings: SurvivalSettings,
    folds_file: Path,
    choose: Callable[[ScoreTable], pd.DataFrame] | None = None,
) -> ScoresWithOutcomes:
    """`outcomes` and `factors` name the clinical columns that are used. `choose` picks among the scores."""
    path = options.scores
    refuse_leaked_outcome(path, outcomes)
    table = _read_scores(path)
    scores = choose(table) if choose else table.values
    refuse_learned_outcome(path, scores, outcomes)
    score_keys = {column_key(name) for name in table.values}
    wanted = () if isinstance(options, NetworkOptions) else options.manuscript.describe
    described = [name for name in wanted if column_key(name) not in score_keys]
    coded = [*settings.positive_values, *settings.negative_values, *settings.missing_values]
    clinical = read_clinical(
        options.clinical,
        [*outcomes, *factors, *coded, *(condition.column for condition in read_conditions(settings.where)), *described],
        scores.dropna(how="all").index,
        id_column=options.columns.id_column,
        blanks=options.columns.blank_values,
        settle_visits=partial(settle_visits, columns=timed, settings=settings) if timed else None,
    )
    persons, person_notes = _find_persons(table, clinical, folds_file)
    meanings = origin_meanings(path)
    joined = f"Joined '{table.identifier}' of {path.name} with '{clinical.identifier}' of {options.clinical.name}."
    notes = joined, *table.notes, *clinical.notes, *person_notes
    notices = tuple(origin_notices(path, clinical.simulated))
    facts = clinical.cells.join(clinical.others)
    known = {column_key(name) for name in [*facts.columns, *described]}
    facts = facts.join(
        table.values[[find_column(table.values, name) for name in wanted if column_key(name) not in known]]
    )
    facts.attrs = clinical.cells.attrs
    return ScoresWithOutcomes(
        scores, clinical.cells, facts, persons, meanings[meanings["score"].isin(scores.columns)], notes, notices
    )


def _read_scores(path: Path) -> ScoreTable:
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


def _find_persons(scores: ScoreTable, clinical: ClinicalTable, folds_file: Path) -> tuple[pd.Series, list[str]]:
    """Each scored row's person, and what the results should say of that."""
    of_study = read_study_persons(folds_file)
    stated = [column for column in (of_study, clinical.persons, scores.persons) if column is not None]
    # A study has compared the rows that went into it. Its scores can be equal for everyone whom one model predicted.
    compared = [scores.values.dropna(how="all")] if of_study is None else []
    persons = group_persons(scores.values.index, stated, clinical.files, compared)
    notes = persons_note(persons)
    close = [pair for table in compared for pair in close_pairs(table) if persons[pair[0]] != persons[pair[1]]]
    if close:
        notes.append(
            f"{some_of((' and '.join(pair) for pair in close), 3)} have nearly the same scores. They count as "
            "different people; if they are not, say so in a column `person`."
        )
    return persons, notes


def _is_prediction(values: pd.Series) -> bool:
    """A column `recurrence` of probabilities or log odds predicts that outcome. One of codes or times is it."""
    known = values.dropna()
    return bool((known % 1 != 0).any() and (known.max() <= 1 or known.quantile(0.1) < 0))
