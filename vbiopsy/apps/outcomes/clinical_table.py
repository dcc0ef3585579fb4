"""A clinical table, joined to the scores: one row a patient, under the scores' names."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from vbiopsy.core.errors import InputError, naming, some_of
from vbiopsy.core.tables import column_key, find_column, table_notes
from vbiopsy.core.tables.read import read_raw
from vbiopsy.inputs.identifiers import identifier_column
from vbiopsy.inputs.join import join_identifiers
from vbiopsy.inputs.persons import person_column, require_one_person_each
from vbiopsy.stats.outcomes.coding import category_key

# In REDCap's export of raw values, and in its export of labels.
_VISIT_KEYS = ("redcapeventname", "redcaprepeatinstance", "eventname", "repeatinstance")
_IMAGE_FILE = re.compile(r".+\.(nii(\.gz)?|nrrd|mha|dcm|svs|ndpi|mrxs|tiff?|czi|scn|h5|png|jpe?g)", re.IGNORECASE)
# A name that more rows hold, such as image.nii.gz, is that of many files.
_MOST_ROWS_OF_A_FILE = 10


@dataclass(frozen=True)
class ClinicalTable:
    cells: pd.DataFrame
    """The columns that were asked for, as text. Patients without scores keep their own names."""
    others: pd.DataFrame
    """The rest, with each patient's first value."""
    identifier: str
    persons: pd.Series | None
    files: dict[str, list[str]]
    """The images that each patient's row names."""
    simulated: pd.Series | None
    notes: tuple[str, ...]


def read_clinical(
    path: Path,
    columns: Sequence[str],
    scored: pd.Index,
    *,
    id_column: str | None = None,
    blanks: Mapping[str, object] | None = None,
    settle_visits: Callable[[pd.DataFrame], pd.DataFrame] | None = None,
) -> ClinicalTable:
    """A patient's rows, as for each slide or visit, are merged where no two give one of `columns` different values.

    `blanks` says what a column's empty cells stand for. `settle_visits` is first given the rows of a REDCap export.
    """
    raw = read_raw(path, [*columns, *filter(None, [id_column])])
    saved = pd.DataFrame(raw.cells, raw.rows, raw.names)
    table = raw.text(range(len(raw.names)))
    identifier = identifier_column(table, path, scored, asked=id_column, option="--id")
    with naming(path):
        used = list(dict.fromkeys(find_column(table, name) for name in [*columns, *(blanks or {})]))
        fillers = {find_column(table, name): str(value) for name, value in (blanks or {}).items()}
    notes = list(table_notes(table))
    nameless = table.index[table[identifier].isna()]
    if len(nameless):
        notes.append(f"{path.name}: no identifier in row {some_of(nameless)}, which was skipped.")

    names = table[identifier].dropna()
    join = join_identifiers(scored, names)
    if not join.matches:
        raise InputError(
            f"{path}: no identifier in column '{identifier}' ({some_of(names, 3)}) is among those of the scores "
            f"({some_of(scored, 3)}); write them the same way, or name their column with --id"
        )
    numbered = pd.DataFrame({"row": names.index}, names.to_numpy())
    row_of = pd.concat([join.rows_of(numbered), numbered[numbered.index.isin(join.only_second)]])["row"]
    patients = pd.Index(row_of.index, name="patient", dtype=object)
    rows = table.loc[row_of].set_axis(patients)

    cells = rows[used]
    if settle_visits and any(column_key(name) in _VISIT_KEYS for name in table):
        cells = settle_visits(cells)
        notes.append(f"{path.name} has a row for each visit: the first with the event counts, or else the last.")
    _refuse_disagreement(path, cells, row_of, scored)
    cells = _merged(cells)
    for name, value in fillers.items():
        empty = (saved.loc[row_of, name] == "").groupby(patients, sort=False).all()
        cells[name] = cells[name].mask(empty, value)
        notes.append(f"{empty.sum()} empty cells of '{name}' were read as {value}.")
    cells.attrs["decimal"] = raw.decimal_mark

    others = _merged(rows.drop(columns=[identifier, *used], errors="ignore"))
    person = person_column(others.columns)
    simulated = next((others[name] for name in others if column_key(name) == "simulated"), None)
    stated = others[person] if person else None
    if stated is not None:
        require_one_person_each(stated, cells[cells.index.isin(scored)], path)
    return ClinicalTable(cells, others, identifier, stated, _files(others), simulated, (*notes, *join.notes))


def _merged(rows: pd.DataFrame) -> pd.DataFrame:
    """Each patient's first value in each column."""
    merged = rows.groupby(level=0, sort=False).first() if rows.index.has_duplicates else rows
    return merged.astype(object).where(merged.notna())


def _refuse_disagreement(path: Path, cells: pd.DataFrame, row_of: pd.Series, scored: pd.Index) -> None:
    repeated = cells[cells.index.duplicated(keep=False) & cells.index.isin(scored)]
    differs = repeated.map(category_key, na_action="ignore").groupby(level=0, sort=False).nunique() > 1
    patients = differs.index[differs.any(axis=1)]
    if len(patients):
        places = (f"{name} in rows {some_of(row_of[row_of.index == name])}" for name in patients)
        raise InputError(
            f"{path}: rows of one patient disagree in {some_of(differs.columns[differs.any()])} "
            f"({some_of(places, 3)}); keep one value for each patient"
        )


def _files(cells: pd.DataFrame) -> dict[str, list[str]]:
    files: dict[str, list[str]] = {}
    for _, column in cells.items():
        counts = column.value_counts()
        shared = [name for name in counts.index[counts.between(2, _MOST_ROWS_OF_A_FILE)] if _IMAGE_FILE.fullmatch(name)]
        for patient, name in column[column.isin(shared)].items():
            files.setdefault(str(patient), []).append(name)
    return files
