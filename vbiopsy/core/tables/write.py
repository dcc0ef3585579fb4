"""Writing CSV in which users' text cannot become a spreadsheet formula."""

import re
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from vbiopsy.core.files import atomic_file

CELLS_AT_ONCE = 500_000

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')
_NUMBER = re.compile(r"-\d+(\.\d+)?([eE][+-]?\d+)?")
# Between these, a float prints without an exponent, and a float32 needs at most so many decimals.
_LEAST_PLAIN, _MOST_PLAIN, _MOST_DECIMALS = 1e-4, 1e6, 12
_FLOATS = TypeAdapter(list[float])


def escape(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write the columns, not the index. Floats keep every digit that is needed to read them back."""
    columns_of = defaultdict(list)
    for position, kind in enumerate(frame.dtypes):
        columns_of[kind].append(position)
    step = max(1, CELLS_AT_ONCE // max(1, frame.shape[1]))
    with atomic_file(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        file.write(_line([_text_cell(str(name)) for name in frame.columns]))
        for start in range(0, len(frame), step):
            part = frame.iloc[start : start + step]
            cells = np.empty(part.shape, object)
            for columns in columns_of.values():
                cells[:, columns] = _cells(part.iloc[:, columns])
            cells[part.isna().to_numpy(bool)] = ""
            file.writelines(map(_line, cells.tolist()))


def _line(cells: list[str]) -> str:
    """Joined here, since the csv module looks at each digit of each number for something to quote."""
    return '""\n' if cells == [""] else f"{','.join(cells)}\n"  # a blank line would be no row


def _text_cell(text: str) -> str:
    text = escape(text)
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text


def _cells(columns: pd.DataFrame) -> np.ndarray:
    """For columns of one type."""
    kind = columns.dtypes.iloc[0]
    if kind in (np.float32, np.float64, np.int64, bool):
        return _number_cells(columns.to_numpy())
    texts = np.asarray(np.frompyfunc(str, 1, 1)(columns.to_numpy(object)))
    return texts if pd.api.types.is_numeric_dtype(kind) else np.frompyfunc(cache(_text_cell), 1, 1)(texts)


def _number_cells(values: np.ndarray) -> np.ndarray:
    """Finding a float's fewest digits is slow, so a repeated number is spelt once."""
    codes, bits = pd.factorize(values.ravel().view(f"i{values.itemsize}"))  # as floats, 0 and -0 would be one
    distinct = bits.view(values.dtype)
    texts = np.empty(len(distinct), object)
    is_plain = np.zeros(len(distinct), bool)
    if values.dtype.kind == "f":
        sizes = np.abs(distinct)
        is_plain = (sizes > _LEAST_PLAIN) & (sizes < _MOST_PLAIN)
    if is_plain.any():
        # pydantic prints these as Python does, and four times as fast.
        texts[is_plain] = _FLOATS.dump_json(_as_decimals(distinct[is_plain]).tolist()).decode()[1:-1].split(",")
    texts[~is_plain] = distinct[~is_plain].astype(str)
    return texts[codes].reshape(values.shape)


def _as_decimals(values: np.ndarray) -> np.ndarray:
    """Doubles that print as these floats do. A float32 that is merely widened would print 17 digits."""
    exact = values.astype(float)
    if values.dtype == np.float64:
        return exact
    shortest = exact
    for decimals in range(_MOST_DECIMALS, -1, -1):
        rounded = exact.round(decimals)
        shortest = np.where(rounded.astype(np.float32) == values, rounded, shortest)
    return shortest
