"""What is known about each image or slide: its row of a table, or what its folders and name say."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from vbiopsy.core.barcodes import barcode_patient, is_normal_sample, patient_or_same
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.identifiers import whole_number
from vbiopsy.core.tables import column_key, find_column, read_table, table_notes
from vbiopsy.core.tables.cells import counts_rows
from vbiopsy.core.tables.columns import IDENTIFIER_KEYS, PATIENT_KEYS
from vbiopsy.histology.inputs import HistologyFiles
from vbiopsy.inputs.identifiers import require_identifiers
from vbiopsy.inputs.join import join_identifiers
from vbiopsy.inputs.persons import PERSON, PERSON_KEYS, group_persons

USUAL_TABLE, USUAL_TARGET, EACH_FILE = "labels.csv", "label", "file"
SLIDE_KEYS = ("slide", "slideid")
GROUP_KEYS = (*PERSON_KEYS, "group", *SLIDE_KEYS)
_FILE_KEYS = ("file", "filename", "path", "filepath", "image", "tile", "name", *GROUP_KEYS, *IDENTIFIER_KEYS)
_SAMPLE_BARCODE_LENGTH = len("TCGA-AA-0001-01A")


@dataclass(frozen=True)
class FileTable:
    rows: pd.DataFrame
    """Text, indexed by the names of the files that have a row."""
    groups: pd.Series
    """Each of those files' patient, case or slide."""
    group_by: str | None
    """The column that gave the groups. With none, each file is its own group, for all that is known."""
    notes: tuple[str, ...]


def describe_files(
    found: HistologyFiles, labels: str | Path | None, group: str | None, used: Sequence[str] = ()
) -> FileTable:
    """By `labels`, else the folder's labels.csv, else subfolders: `class/tile.png` or `class/patient/tile.png`.

    `used` names the other columns that will be read, on which a file's rows must agree.
    """
    beside = found.root / USUAL_TABLE
    path, notes = Path(labels) if labels else beside if beside.is_file() else None, []
    if path:
        table = read_table(path, [*used, *([group] if group else [])])
        rows, key = _matched(found, table, path, used)
        missing = [name for name in found.names if name not in rows.index]
        if missing:
            why = " A patient's row does not speak for normal tissue." if any(map(is_normal_sample, missing)) else ""
            counted = f"{len(missing):,} files have no row in {path.name}"
            notes.append(f"{counted} and are left out: {some_of(missing, 3)}.{why}")
        if absent := sorted(set(table[key].dropna()) - set(rows[key])):
            notes.append(f"{len(absent):,} rows of {path.name} name no file that was found: {some_of(absent, 3)}.")
        notes += [*table_notes(table), *_respelt_note(rows[key])]
    else:
        rows, key = _from_folders(found), EACH_FILE
    rows = _with_tcga_patients(rows)
    group_by = _group_column(rows, group, key, found)
    needed = [find_column(rows, name) for name in used]
    needed += [name for name in rows if name == group_by or column_key(name) == USUAL_TARGET]
    for column in needed if rows.index.has_duplicates else ():
        if len(differing := rows.index[rows[column].groupby(level=0).transform("nunique") > 1].unique()):
            raise InputError(f"{column} differs between the rows for {some_of(differing, 3)}; give each file one value")
    single = rows.groupby(level=0, sort=False).first()
    single.attrs = rows.attrs
    groups = single.index.to_series() if group_by in (None, EACH_FILE) else single[group_by]
    if group_by and not group:  # The slides or folders of one TCGA patient, also among those of other cohorts.
        groups = groups.map(patient_or_same, na_action="ignore")
        if column_key(group_by).startswith(PERSON):
            groups = _with_persons(groups, single, group_by)
    if len(nameless := groups.index[groups.isna()]):
        notes.append(f"{len(nameless):,} files have no {group_by} and are left out: {some_of(nameless, 3)}.")
    return FileTable(single[groups.notna()], groups.dropna(), group_by, tuple(notes))


def each_file_alone(found: HistologyFiles) -> FileTable:
    names = pd.Series(found.names, list(found.names))
    return FileTable(pd.DataFrame(index=names.index), names, EACH_FILE, ())


def _matched(found: HistologyFiles, table: pd.DataFrame, path: Path, used: Sequence[str]) -> tuple[pd.DataFrame, str]:
    """The rows of each file, by the column that names the most files."""
    values = {column_key(name) for name in (*used, USUAL_TARGET)}
    columns = [name for name in table if column_key(name) in _FILE_KEYS]
    if not columns:
        columns = [table.columns[0]]
        require_identifiers(columns[0], table[columns[0]].dropna(), path, "name its column `file` or `patient`")
    matches = {
        column: _rows_by_file(found, table[column].dropna().map(_plain), path.parent)
        for column in columns
        if column_key(column) not in values or len(columns) == 1
    }

    def merit(column: str) -> tuple[bool, int, int]:
        """Of columns that name as many files, the one with the most values tells them apart best."""
        row_numbers = column_key(column) == "id" and counts_rows(table[column])
        return bool(matches[column]) and not row_numbers, len(matches[column]), table[column].nunique()

    key = max(matches, key=merit, default=None)
    if key is None or not matches[key]:
        raise InputError(
            f"no row of {path} names a file or folder in {found.root} (it has {some_of(table[columns[0]], 2)}; the "
            f"folder has {some_of(found.names, 2)}); add a column `file` with the files' paths or names"
        )
    pairs = [(name, row) for name, rows in matches[key].items() for row in rows]
    return table.loc[[row for _, row in pairs]].set_axis([name for name, _ in pairs]), key


def _rows_by_file(found: HistologyFiles, cells: pd.Series, table_folder: Path) -> dict[str, list[int]]:
    """By a file's own path or name, or its folder's, also where the table spells that number or barcode otherwise."""
    rows_of = cells.groupby(cells).groups
    stems = Counter(file.stem for file in found.files)
    of_persons = column_key(str(cells.name)) in PERSON_KEYS
    aliases = {}
    for name, file in found.by_name.items():
        own, folders = _own_names(file, found.root, table_folder), _folder_names(file, found.root)
        if of_persons and stems[file.stem] > 1 and whole_number(file.stem):
            own = []  # tiles are often numbered within each patient's folder, and 1.png is then not the patient 1
        aliases[name] = [*own, *folders]
        if is_normal_sample(f"{name.removesuffix(file.suffix)}{file.suffix}"):  # the patient's row is about the tumor
            aliases[name] = [alias for alias in aliases[name] if is_normal_sample(alias)]

    # Only a column of patients or samples speaks for a barcode that it does not hold; one of slides lists each.
    samples = [cell for cell in rows_of if not barcode_patient(cell) or len(cell) <= _SAMPLE_BARCODE_LENGTH]
    respelt = [alias for own in aliases.values() for alias in own if whole_number(alias) or barcode_patient(alias)]
    spelt = _unambiguous(respelt, list(rows_of) if of_persons else samples)
    matched = {}
    for name, own in aliases.items():
        exact: list[tuple[str, ...]] = [(alias,) for alias in own if alias in rows_of]
        choices = exact or [spelt[alias] for alias in own if alias in spelt]
        if choices:
            matched[name] = [row for cell in choices[0] for row in rows_of[cell]]
    return matched


def _unambiguous(aliases: Sequence[str], cells: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """A number that either side spells in two ways matches only as it is written."""
    spellings = Counter(map(whole_number, set(aliases))) | Counter(map(whole_number, cells))
    clear = [alias for alias in aliases if not whole_number(alias) or spellings[whole_number(alias)] == 1]
    return join_identifiers(clear, cells).matches


def _respelt_note(cells: pd.Series) -> list[str]:
    pairs = [
        f"{name} with {cell}"
        for name, cell in cells.items()
        if whole_number(cell) and cell not in (*Path(str(name)).parts, Path(str(name)).stem)
    ]
    if not pairs:
        return []
    return [f"{len(pairs):,} files were joined with {cells.name} as the same number: {some_of(pairs, 3)}."]


def _own_names(file: Path, root: Path, table_folder: Path) -> list[str]:
    """What a table might call this file, the most exact first."""
    paths = [file.relative_to(root), Path(os.path.relpath(file, table_folder)), file.absolute(), Path(file.name)]
    return [_plain(str(name)) for name in (*paths, *(path.with_suffix("") for path in paths))]


def _folder_names(file: Path, root: Path) -> list[str]:
    below = file.relative_to(root)
    return [_plain(str(name)) for name in (*below.parents[:-1], *reversed(below.parts[:-1]))]


def _plain(name: str) -> str:
    return name.replace("\\", "/").removeprefix("./").casefold()


def _from_folders(found: HistologyFiles) -> pd.DataFrame:
    folders = [file.relative_to(found.root).parts[:-1] for file in found.files]
    columns = {name: [parts[0] if parts else None for parts in folders] for name in (USUAL_TARGET, "folder")}
    nested = [len(parts) > 1 for parts in folders]
    if all(nested) or (any(nested) and found.kind != "tile"):  # A slide outside the patients' folders is its own.
        columns["patient"] = [(*parts[1:], name)[0] for parts, name in zip(folders, found.names, strict=True)]
    return pd.DataFrame(columns, list(found.names), dtype=object)


def _with_tcga_patients(rows: pd.DataFrame) -> pd.DataFrame:
    barcodes = [barcode_patient(name) for name in rows.index]
    if not all(barcodes) or any(column_key(name) in PATIENT_KEYS for name in rows):
        return rows
    return rows.assign(patient=barcodes)


def _with_persons(groups: pd.Series, rows: pd.DataFrame, group_by: str) -> pd.Series:
    """A column of persons is often filled in only for those who appear twice; the others keep their patient."""
    keys = {column_key(name): name for name in rows if name != group_by}
    below = next((keys[key] for key in GROUP_KEYS if key in keys), None)
    patients = rows[below].map(patient_or_same, na_action="ignore") if below else rows.index.to_series()
    shared = {str(name): [patient] for name, patient in patients.dropna().items()}
    known = rows.index[groups.notna() | patients.notna()]
    return group_persons(known, [groups.fillna(patients)], shared).reindex(rows.index)


def _group_column(rows: pd.DataFrame, group: str | None, key: str, found: HistologyFiles) -> str | None:
    if group:
        return EACH_FILE if column_key(group) == EACH_FILE else find_column(rows, group)
    keys = {column_key(name): name for name in rows}
    if usual := next((keys[each] for each in GROUP_KEYS if each in keys), None):
        return usual
    if key in rows and rows[key].nunique() < rows.index.nunique():
        return key
    return EACH_FILE if found.kind == "slide" else None
