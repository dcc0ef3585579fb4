"""Writing CSV in which users' text cannot become a spreadsheet formula."""

import csv
import re
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.core.files import atomic_file

CELLS_AT_ONCE = 500_000

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"-\d+(\.\d+)?([eE][+-]?\d+)?")


def escape(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write the columns, not the index. Floats keep every digit that is needed to read them back."""
    texts = np.flatnonzero([not pd.api.types.is_numeric_dtype(kind) for kind in frame.dtypes])
    singles = np.flatnonzero(frame.dtypes == np.float32)
    step = max(1, CELLS_AT_ONCE // max(1, frame.shape[1]))
    with atomic_file(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(escape(str(name)) for name in frame.columns)
        for start in range(0, len(frame), step):
            part = frame.iloc[start : start + step]
            cells = part.to_numpy(object, copy=True)
            cells[:, texts] = np.frompyfunc(lambda cell: escape(str(cell)), 1, 1)(cells[:, texts])
            cells[:, singles] = part.iloc[:, singles].to_numpy().astype(str)  # as doubles they would print 17 digits
            cells[part.isna().to_numpy()] = None
            writer.writerows(cells.tolist())
