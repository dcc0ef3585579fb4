"""Reading a table as text."""

import unicodedata
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.core.errors import InputError
from vbiopsy.core.tables.cells import MISSING_CODES, MISSING_WORDS, table_decimal_mark
from vbiopsy.core.tables.columns import column_key, distinct_names, identifier_position
from vbiopsy.core.tables.grid import Grid, read_grids
from vbiopsy.core.tables.layout import cut_table, named_header, widest_header
from vbiopsy.core.tables.write import unescape

CELLS_SAMPLED_FOR_DECIMAL_MARK = 50_000


def read_table(path: Path | str, expect: Sequence[str] = ()) -> pd.DataFrame:
    """Every cell as text, or NaN where it is missing, indexed by the row numbers that a spreadsheet shows.

    `expect` names columns that help to tell the header row, and the sheet of a workbook.
    """
    path = Path(path)
    grid, header_row = _locate(path, expect)
    header, rows = cut_table(path, grid, header_row)
    if not rows:
        raise InputError(f"{path} has a header but no rows; check that it is the right file")

    header = [unescape(name) for name in header]
    cells = np.array(list(rows.values()), dtype=object)
    used = [position for position, name in enumerate(header) if name or _holds_data(cells[:, position], header)]
    header, cells = [header[position] for position in used], cells[:, used]
    sample = islice((cell for cell in cells.flat if "." in cell or "," in cell), CELLS_SAMPLED_FOR_DECIMAL_MARK)
    decimal = table_decimal_mark(sample, grid.separator)

    identifiers = {identifier_position(header), identifier_position(header, prefer_first=True)}
    for position, name in enumerate(header):
        words = MISSING_WORDS if column_key(name) == "site" else MISSING_WORDS | MISSING_CODES
        cells[:, position] = _cleaned(cells[:, position], frozenset({""}) if position in identifiers else words)

    table = pd.DataFrame(cells, index=pd.Index(list(rows), name="row"), columns=distinct_names(header), dtype=object)
    table.attrs["decimal"] = decimal
    return table


def _locate(path: Path, expect: Sequence[str]) -> tuple[Grid, int]:
    grids = []
    for grid in read_grids(path):
        if grid.rows:
            if (header_row := named_header(grid, expect)) is not None:
                return grid, header_row
            grids.append(grid)
    if not grids:
        raise InputError(f"{path} is empty; check that it is the right file")
    largest = max(grids, key=lambda grid: sum(map(len, grid.rows.values())))
    return largest, widest_header(largest)


def _holds_data(unnamed: np.ndarray, header: list[str]) -> bool:
    """False for an empty column, and for the row numbers that R and pandas write beside a named identifier."""
    counts = any(list(unnamed) == [str(start + n) for n in range(len(unnamed))] for start in (0, 1))
    return any(unnamed) and not (counts and identifier_position(header) > 0)


def _cleaned(column: np.ndarray, missing: frozenset[str]) -> list[str | float]:
    def clean(cell: str) -> str | float:
        return np.nan if cell.casefold() in missing else unescape(unicodedata.normalize("NFC", cell))

    # Most cells of a large table are numbers, which need no cleaning.
    return [
        cell if "0" <= cell[-1:] <= "9" and "(" < cell[0] <= "9" and cell.isascii() else clean(cell) for cell in column
    ]
