"""A study's key on disk, and a key made from the user's own table of cases."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from vbiopsy.apps.readers.answers import AnswerFile, answer_columns, item_column
from vbiopsy.apps.readers.study import CALL, CONFIDENCE, ITEM, MAX_OPTIONS, Key, Study, rating_study
from vbiopsy.apps.readers.wording import means_presence, plain
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.tables import column_key, find_column, numbers, read_table, write_table
from vbiopsy.core.tables.cells import possible_marks
from vbiopsy.inputs.file_table import GROUP_KEYS, USUAL_TARGET
from vbiopsy.stats.outcomes.coding import read_categories

KEY_FOLDER, KEY_FILE, STUDY_FILE = "key", "key.csv", "study.json"
_COLUMNS = [ITEM, "panel", "label", "group", "file"]


def save_key(key: Key, folder: Path) -> None:
    write_table(key.table, folder / KEY_FILE)
    key.study.write(folder / STUDY_FILE)


def key_folder(path: Path) -> Path | None:
    """The folder of a sheet's key, given that, its key.csv or the folder above it."""
    folders = [path.parent] if path.name in (KEY_FILE, STUDY_FILE) else [path, path / KEY_FOLDER]
    return next((folder for folder in folders if (folder / STUDY_FILE).is_file()), None)


def load_key(folder: Path) -> Key:
    study, table = Study.read(folder / STUDY_FILE), read_table(folder / KEY_FILE, _COLUMNS)
    table = pd.DataFrame({name: table[find_column(table, name)] for name in _COLUMNS})
    table = table.fillna({"panel": "", "group": table[ITEM]})
    table["label"] = _as_classes(table["label"], study, folder / KEY_FILE)
    whole = table.groupby("label")[ITEM].nunique().eq(table[ITEM].nunique()).all() or study.design == "rate"
    if not whole or table[[ITEM, "label"]].isna().any(axis=None) or table.duplicated([ITEM, "panel"]).any():
        raise InputError(f"{folder / KEY_FILE} lacks a label or repeats an item; restore it, or make the sheet again")
    return Key(study, table)


def _as_classes(labels: pd.Series, study: Study, path: Path) -> pd.Series:
    """Labels may have been corrected by hand. Each is spelled as the class that the readers were offered."""
    call = next((question for question in study.questions if question.name == CALL), None)
    if call is None:
        spellings = labels.dropna()
        commonest = spellings.groupby(spellings.map(plain)).transform(lambda same: same.value_counts().index[0])
        return commonest.reindex(labels.index)
    offered = {plain(option): option for option in call.options}
    classes = labels.map(plain, na_action="ignore").map(offered)
    strays = labels[labels.notna() & classes.isna()]
    if len(strays):
        raise InputError(
            f"{path}: the label {strays.iloc[0]!r} in row {strays.index[0]} is not a class that the readers could "
            f"call; write one of {some_of(call.options, MAX_OPTIONS)}, or remove the row"
        )
    return classes


def key_from_table(
    path: Path, target: str | None, files: Sequence[AnswerFile], features: Sequence[str], notes: list[str]
) -> Key:
    """For cases that were read without a sheet. Without `features`, the answers' columns are the questions."""
    if path.is_dir():
        raise InputError(f"{path} holds no {STUDY_FILE}; give the folder of a reader sheet, or a table of the cases")
    cases = read_table(path, [ITEM, target or USUAL_TARGET])
    try:
        label = find_column(cases, target or USUAL_TARGET)
    except InputError as error:
        raise InputError(f"{path}: {error}, and name the column of true classes with --target") from error
    items = cases[item_column(list(cases))]
    group = next((cases[name] for key in GROUP_KEYS for name in cases if column_key(name) == key), items)
    table = pd.DataFrame(
        {ITEM: items, "panel": "", "label": read_categories(cases[label]), "group": group.fillna(items)}
    )
    unlabelled = table[[ITEM, "label"]].isna().any(axis=1).sum()
    if unlabelled:
        notes.append(f"{unlabelled} rows of {path.name} have no name or no {label}, and are left out.")
    table = table.dropna().drop_duplicates([ITEM, "label"])
    repeated = table.loc[table.duplicated(ITEM), ITEM]
    if len(repeated):
        raise InputError(f"{path} gives {some_of(repeated)} more than one {label}; keep one row for each case")
    columns = _answer_cells(files, without=[label, str(group.name), CONFIDENCE])
    classes = sorted(table["label"].unique())
    if not features and all(_holds_calls(cells, classes) for cells in columns.values()):
        return Key(rating_study(classes, None, ()), table.assign(file=""))
    prompt = CALL if columns.pop(CALL, None) is not None else None
    asked = features or list(filter(None, (_as_feature(cells, notes) for cells in columns.values())))
    return Key(rating_study(classes, prompt, asked), table.assign(file=""))


def _answer_cells(files: Sequence[AnswerFile], without: Sequence[str]) -> dict[str, pd.Series]:
    parts: dict[str, list[pd.Series]] = {}
    for file in files:
        with suppress(InputError):  # it is reported when the answers are read
            table = read_table(file.path, [ITEM, CALL])
            for name in answer_columns(list(table)):
                parts.setdefault(column_key(name), []).append(table[name].dropna())
    left_out = set(map(column_key, without))
    return {key: pd.concat(cells).rename(cells[0].name) for key, cells in parts.items() if key not in left_out}


def _holds_calls(cells: pd.Series, classes: Sequence[str]) -> bool:
    """Whether a column of any name holds the names of the classes. Those such as 0 and 1 could be anything."""
    named = cells.map(plain).isin([plain(name) for name in classes if not means_presence(name) and not name.isdigit()])
    return bool(named.mean() > 0.5)


def _as_feature(cells: pd.Series, notes: list[str]) -> str:
    """As `--feature` would give it. Numbers are in order, and of words the commonest comes first."""
    if len(cells) and cells.map(means_presence).mean() > 0.9 and not cells.map(plain).isin(list("23456789")).any():
        return str(cells.name)
    levels = cells.map(plain).value_counts().index.to_series()
    if not 2 <= len(levels) <= MAX_OPTIONS or levels.str.contains(",").any():
        notes.append(f"Column {cells.name} has {len(levels)} different values, and is not taken for a feature.")
        return ""
    if levels.map(possible_marks).all():
        levels = levels.iloc[numbers(levels).argsort()]
    return f"{cells.name}={','.join(levels)}"
