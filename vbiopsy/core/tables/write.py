"""Writing CSV in which users' text cannot become a spreadsheet formula."""

import re
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.core.files import atomic_file

CELLS_AT_ONCE = 500_000

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')
_NUMBER = re.compile(r"-\d+(\.\d+)?([eE][+-]?\d+)?")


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
    texts = np.frompyfunc(str, 1, 1)(columns.to_numpy(object))
    return texts if pd.api.types.is_numeric_dtype(kind) else np.frompyfunc(cache(_text_cell), 1, 1)(texts)


def _number_cells(values: np.ndarray) -> np.ndarray:
    """Finding a float's fewest digits is slow, so a repeated number is spelt once."""
    codes, bits = pd.factorize(values.ravel().view(f"i{values.itemsize}"))  # as floats, 0 and -0 would be one
    distinct = bits.view(values.dtype)
    # Python's own numbers print quicker, but a float32 would then print 17 digits.
    texts = map(str, distinct if values.dtype == np.float32 else distinct.tolist())
    return np.fromiter(texts, object)[codes].reshape(values.shape)
