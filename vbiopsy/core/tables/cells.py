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

_NO_COUNT = re.compile(r"grad|stag|scor|class|type|code|(?<![a-z])age|time|day|week|month|year", re.IGNORECASE)
_DASHES = frozenset({"-", "–", "—"})
_DECIMAL_OR_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_PLAIN_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]+")
_WITH_DECIMAL_MARK = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    )
    for mark, group in ((".", ","), (",", "."))
}


def _normalized(cell: str) -> str:
    return cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("−", "-").replace("\u2019", "'")


def missing_words(column_key: str, cells: Iterable[str]) -> frozenset[str]:
    """NP and NC are "not pertinent" and "not collected", but also TCGA sites; among responses, NC is "no change"."""
    levels = {cell.casefold().lstrip("'") for cell in cells}
    words = MISSING_WORDS - _DASHES if _dash_is_negative(levels) else MISSING_WORDS
    if column_key == "site":
        return words
    return words | ({"np"} if levels & {"cr", "pr", "pd"} else {"np", "nc"})


def _dash_is_negative(levels: set[str]) -> bool:
    """Beside `+` it is. Beside `2+` or `positive` it is too, unless the column has another way to say negative."""
    if levels.isdisjoint(_DASHES):
        return False
    if any(set(level) == {"+"} for level in levels):
        return True
    others = levels - MISSING_WORDS
    positive = any(re.fullmatch(r"[1-3]\+|\(\+\)|pos|positive", level) for level in others)
    return positive and not any(re.fullmatch(r"0|\(-\)|neg|negative", level) for level in others)


def possible_marks(cell: str) -> set[str]:
    """The decimal marks under which the cell is a number: none for text, both for 12 or for 1,234."""
    return {mark for mark, pattern in _WITH_DECIMAL_MARK.items() if pattern.fullmatch(_normalized(cell))}


def counts_rows(cells: Iterable[str]) -> bool:
    """Whether the cells run 1, 2, 3, ... or 0, 1, 2, ..."""
    texts = list(cells)
    return any(texts == [str(start + row) for row in range(len(texts))] for start in (0, 1))


def table_decimal_mark(cells: Iterable[str], separator: str | None) -> str:
    """The mark that settles cells such as 1.234, or "" where the table does not show one."""
    seen: set[str] = set()
    for cell in cells:
        if "." in seen and _PLAIN_DECIMAL.fullmatch(cell):  # most cells, which then tell nothing new
            continue
        marks = possible_marks(cell)
        if len(marks) == 1:
            seen |= marks
    if separator is None:  # a workbook's numbers arrive with points, so a decimal comma was typed as text
        return "" if "," in seen else "."
    if len(seen) == 1:
        return seen.pop()
    return "" if separator == ";" else "."  # semicolons are the separator of countries that write decimal commas


def numbers(column: pd.Series) -> pd.Series:
    """A column of text as floats. A cell that is no number, or that could be two, is refused by row."""
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    cells, rows, name = column.to_numpy(object), column.index, str(column.name)
    filled = {int(row): str(cells[row]) for row in np.flatnonzero(pd.notna(cells))}
    nones = {row: text for row, text in filled.items() if text.lower() == "none"}
    texts = {row: text for row, text in filled.items() if row not in nones}
    mark = _decimal_mark(texts, rows, name, column.attrs.get("decimal", "."))
    values = np.full(len(cells), np.nan)
    for row, text in texts.items():
        values[row] = float(re.sub(rf"[^\deE+\-{mark}]", "", _normalized(text)).replace(",", "."))
        if np.isinf(values[row]):
            raise InputError(f"{_place(name, rows, row)} is too large a number; correct it")
    if nones:
        values[list(nones)] = _meaning_of_none(nones, values[list(texts)], rows, name)
    return pd.Series(values, index=rows, name=column.name)


def _meaning_of_none(nones: dict[int, str], others: np.ndarray, rows: pd.Index, name: str) -> float:
    """`none` is 0 in a count that has no other 0. Among measurements, `None` is what Python writes for missing."""
    could_count = len(others) > 0 and not (others % 1).any() and others.min() in (0, 1)
    if could_count and others.min() == 1 and not _NO_COUNT.search(name):
        return 0.0
    if not could_count and set(nones.values()) == {"None"}:
        return np.nan
    row, word = next(iter(nones.items()))
    raise InputError(
        f"{_place(name, rows, row)} holds {word!r} among numbers, which could mean 0 or unknown; "
        "write 0, or leave it empty"
    )


def plain_numbers(cells: np.ndarray, table_mark: str) -> tuple[np.ndarray, np.ndarray]:
    """The quick path for a wide table of raw cells: the values, and which columns must go through `numbers` instead.

    It works row by row, which is how the text lies in memory.
    """
    values, odd = np.full(cells.shape, np.nan), np.full(cells.shape[1], not table_mark)
    characters = re.compile(rf"[0-9eE+\-{table_mark}\n]*")
    one_number = re.compile(rf"[+-]?\d+(?:[{table_mark or '.'}]\d*)?(?:[eE][+-]?\d+)?", re.ASCII)

    def convert(row: np.ndarray) -> np.ndarray:
        text = "\n".join(row)
        if not characters.fullmatch(text):
            raise ValueError
        return np.array(text.replace(",", ".").split("\n") if text else [], dtype=float)

    for row, converted in zip(cells, values, strict=True):
        present = ~odd & (row != "") & (row != "NA") & (row != "nan")
        try:
            converted[present] = convert(row[present])
        except ValueError:
            odd[present] = [not one_number.fullmatch(cell) for cell in row[present]]
            converted[present & ~odd] = convert(row[present & ~odd])
    return values, odd | np.isinf(values).any(axis=0)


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
                "remove thousands separators or, if these are decimals, give one of them a fourth decimal place"
            )
    return table_mark or "."


def _place(name: str, rows: pd.Index, position: int) -> str:
    return f"column {name!r}, {rows.name or 'row'} {rows[position]},"
