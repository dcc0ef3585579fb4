"""What a cell means: a missing value, or a number in one of its spellings."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd

from vbiopsy.core.errors import InputError

MISSING_WORDS = frozenset(
    {"", "-", "--", "'--", "–", "—", ".", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "missing", "unknown"}
    | {"#ref!", "#value!", "#div/0!", "#num!", "#name?", "#null!"}
    | {"not available", "not applicable", "not evaluated", "not reported"}
    | {"[not available]", "[not applicable]", "[not evaluated]", "[unknown]", "[discrepancy]"}
)
# "Not pertinent" and "not collected" in clinical tables, but also the codes of two TCGA sites.
MISSING_CODES = frozenset({"np", "nc"})

_ONLY_PLAIN_CHARACTERS = re.compile(r"[0-9eE+.-]*")
_DECIMAL_OR_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_WITH_DECIMAL_MARK = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    )
    for mark, group in ((".", ","), (",", "."))
}


def _normalized(cell: str) -> str:
    return cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("−", "-").replace("\u2019", "'")


def possible_marks(cell: str) -> set[str]:
    """The decimal marks under which the cell is a number: none for text, both for 12 or for 1,234."""
    return {mark for mark, pattern in _WITH_DECIMAL_MARK.items() if pattern.fullmatch(_normalized(cell))}


def table_decimal_mark(cells: Iterable[str], separator: str | None) -> str:
    """The mark that settles cells such as 1.234, or "" where the table does not show one."""
    seen = {marks.pop() for cell in cells if len(marks := possible_marks(cell)) == 1}
    if len(seen) == 1 and separator is not None:
        return seen.pop()
    return "" if separator == ";" else "."  # semicolons are the separator of countries that write decimal commas


def numbers(column: pd.Series) -> pd.Series:
    """A column of text as floats. A cell that is no number, or that could be two, is refused by row."""
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    values = parse_numbers(column.to_numpy(object), column.index, str(column.name), column.attrs.get("decimal", "."))
    return pd.Series(values, index=column.index, name=column.name)


def parse_numbers(cells: np.ndarray, rows: pd.Index, name: str, table_mark: str) -> np.ndarray:
    present = pd.notna(cells)
    values = np.full(len(cells), np.nan)
    if table_mark == "." and _ONLY_PLAIN_CHARACTERS.fullmatch("".join(map(str, cells[present]))):
        try:
            values[present] = cells[present].astype(float)
        except ValueError:
            pass  # such as a date: the careful path names the cell
        else:
            return _finite(values, rows, name)

    texts = {int(row): str(cells[row]) for row in np.flatnonzero(present) if str(cells[row]).casefold() != "none"}
    mark = _decimal_mark(texts, rows, name, table_mark)
    for row, text in texts.items():
        values[row] = float(re.sub(rf"[^\deE+\-{mark}]", "", _normalized(text)).replace(",", "."))
    return _finite(values, rows, name)


def _finite(values: np.ndarray, rows: pd.Index, name: str) -> np.ndarray:
    if np.isinf(values).any():
        raise InputError(f"{_place(name, rows, int(np.isinf(values).argmax()))} is too large a number; correct it")
    return values


def _decimal_mark(texts: dict[int, str], rows: pd.Index, name: str, table_mark: str) -> str:
    marks = {".", ","}
    for row, text in texts.items():
        fitting = possible_marks(text)
        if not fitting:
            raise InputError(f"{_place(name, rows, row)} holds {text!r}, not a number; correct it or leave it empty")
        marks &= fitting
        if not marks:
            raise InputError(f"{_place(name, rows, row)} holds {text!r}, but others use another decimal mark; use one")
    if len(marks) == 1:
        return marks.pop()
    for row, text in texts.items():
        if _DECIMAL_OR_THOUSANDS.fullmatch(_normalized(text)) and text[-4] != table_mark:
            raise InputError(
                f"{_place(name, rows, row)} holds {text!r}, where {text[-4]!r} could mark decimals or thousands; "
                "save the table without thousands separators, or as XLSX"
            )
    return table_mark or "."


def _place(name: str, rows: pd.Index, position: int) -> str:
    return f"column {name!r}, {rows.name or 'row'} {rows[position]},"
