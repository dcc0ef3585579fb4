"""Which column of a table names its patients. Whole numbers match by chance, so they are never taken on a guess."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

import pandas as pd

from vbiopsy.core.errors import InputError, naming, some_of
from vbiopsy.core.identifiers import whole_number
from vbiopsy.core.tables import column_key, find_column
from vbiopsy.core.tables.cells import counts_rows
from vbiopsy.core.tables.columns import IDENTIFIER_KEYS, PATIENT_KEYS, identifier_position, is_row_numbers_name
from vbiopsy.inputs.join import identity

RENAME_REMEDY = "name the column of identifiers `patient`"
_IDENTIFYING = re.compile(r"patient|person|participant|subject|case|study|record|sample|slide|accession|mrn|id$")


def identifier_column(
    table: pd.DataFrame,
    path: Path | str,
    others: Collection[str] = (),
    asked: str | None = None,
    option: str | None = None,
) -> str:
    """The column of `table`, as `read_table` gives it, to join with the identifiers `others`.

    `option` is the command's option that names the column, if it has one, and `asked` is that option's value.
    """
    if asked:
        with naming(path):
            return find_column(table, asked)
    name = str(table.columns[identifier_position(list(table.columns))])
    cells = table[name].dropna()
    rivals = [column for column in _matching_columns(table, others) if column != name]
    remedy = RENAME_REMEDY
    if option:
        remedy = f"give {option} '{rivals[0]}'" if rivals else f"name the column of identifiers with {option}"
    require_identifiers(name, cells, path, remedy)

    named_rivals = [column for column in rivals if _IDENTIFYING.search(column_key(column))]
    differing = [column for column in named_rivals if not _same_identities(table[column], table[name])]
    if differing and column_key(name) not in PATIENT_KEYS and counts_rows(map(identity, cells)):
        raise InputError(f"{path}: column {name!r} counts the rows, and {differing[0]!r} also fits; {remedy}")
    if len(others) and {identity(cell) for cell in cells}.isdisjoint(map(identity, others)):
        raise InputError(
            f"{path}: no identifier in column {name!r} ({some_of(cells, 3)}) is among those of the other table "
            f"({some_of(others, 3)}); " + (remedy if rivals else f"write them the same way, or {remedy}")
        )
    return name


def require_identifiers(column: str, cells: Iterable[str], path: Path | str, remedy: str = RENAME_REMEDY) -> None:
    """Refuse to join on whole numbers, unless their column's name says that they identify someone."""
    key = column_key(column)
    if key in IDENTIFIER_KEYS or (_IDENTIFYING.search(key) and not is_row_numbers_name(column)):
        return
    names = list(cells)
    if names and all(whole_number(name) for name in names):
        raise InputError(
            f"{path}: no column is named as the patients', and the first, {column!r} ({some_of(names, 3)}), "
            f"could be row numbers; {remedy}"
        )


def _matching_columns(table: pd.DataFrame, others: Collection[str]) -> list[str]:
    """Those that name over half of the other table's patients."""
    known = set(map(identity, others))
    shared = {str(name): len(known & set(map(identity, cells.dropna()))) for name, cells in table.items()}
    fitting = [name for name, count in shared.items() if count > len(known) / 2]
    return sorted(fitting, key=lambda name: (not _IDENTIFYING.search(column_key(name)), -shared[name]))


def _same_identities(first: pd.Series, second: pd.Series) -> bool:
    return first.map(identity, na_action="ignore").equals(second.map(identity, na_action="ignore"))
