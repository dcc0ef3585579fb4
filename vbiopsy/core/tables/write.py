"""Writing CSV in which users' text cannot become a spreadsheet formula."""

import csv
import re
from pathlib import Path

import pandas as pd

from vbiopsy.core.files import atomic_file

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"-\d+(\.\d+)?([eE][+-]?\d+)?")


def escape(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write the columns, not the index. Floats keep every digit that is needed to read them back."""
    singles = frame.select_dtypes("float32").columns
    if len(singles):  # as doubles they would print 17 digits, of which 9 mean something
        shortest = pd.DataFrame(frame[singles].to_numpy().astype(str).astype(float), frame.index, singles)
        frame = pd.concat([frame.drop(columns=singles), shortest], axis=1)[frame.columns]
    with atomic_file(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(escape(str(name)) for name in frame.columns)
        for start in range(0, len(frame), 100):
            cells = frame.iloc[start : start + 100].to_numpy(object, na_value=None).tolist()
            writer.writerows([escape(cell) if type(cell) is str else cell for cell in row] for row in cells)
