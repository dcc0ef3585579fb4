"""A DataFrame as the text of the CSV file that would hold it, so that one reader serves both."""

import numpy as np
import pandas as pd

from vbiopsy.core.errors import InputError, described
from vbiopsy.core.tables.columns import IDENTIFIER_KEYS, PATIENT_KEYS, column_key

_LARGEST_EXACT = 2**53


def csv_text(table: pd.DataFrame | pd.Series) -> str:
    frame = table.to_frame() if isinstance(table, pd.Series) else table
    if frame.columns.nlevels > 1:
        raise InputError(f"its columns have {frame.columns.nlevels} levels of names; give each column one name")
    if frame.columns.empty and frame.index.name is None:
        raise InputError("it has no columns; check that it is the right DataFrame")
    frame = with_identifiers(frame)
    _require_plain_cells(frame)
    return _with_whole_numbers(frame).to_csv(index=False, lineterminator="\n")


def with_identifiers(frame: pd.DataFrame) -> pd.DataFrame:
    """The index becomes the first column, unless it only numbers the rows or a column repeats it."""
    keys = {column_key(str(name)) for name in frame.columns}
    names = frame.index.names
    if any(name is not None for name in names):
        own = [level for level, name in enumerate(names) if name is not None and name not in frame.columns]
        return (frame.reset_index(own) if own else frame).reset_index(drop=True)
    if not pd.api.types.is_integer_dtype(frame.index):
        return frame if keys.intersection(PATIENT_KEYS) else frame.reset_index(names=[""] * len(names))
    # Measurements name no one. Under this name, the numbers serve as labels but are never joined on.
    if keys.isdisjoint(IDENTIFIER_KEYS) and _is_measured(frame.iloc[:, 0]):
        return frame.reset_index(names="row", allow_duplicates=True)
    return frame


def _is_measured(column: pd.Series) -> bool:
    return pd.api.types.is_float_dtype(column) and bool((column.dropna() % 1 != 0).any())


def _require_plain_cells(frame: pd.DataFrame) -> None:
    for name, column in frame.loc[:, frame.dtypes == np.dtype(object)].items():
        for cell in column:
            if not isinstance(cell, str) and hasattr(cell, "__len__"):
                raise InputError(
                    f"column {name!r} holds {described(cell)} in one cell; "
                    "give each cell one number, one text or the path of a file"
                )


def _with_whole_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """pandas turns a column of whole numbers into floats if it has a gap, and grade 3 would become the class `3.0`."""
    floats = np.flatnonzero([pd.api.types.is_float_dtype(kind) for kind in frame.dtypes])
    values = frame.iloc[:, floats].to_numpy(float, na_value=np.nan)
    whole = np.isnan(values) | ((values == np.round(values)) & (np.abs(values) < _LARGEST_EXACT))
    changed = frame.copy(deep=False)
    for position in floats[whole.all(axis=0)]:
        changed.isetitem(int(position), frame.iloc[:, position].astype("Int64").array)
    return changed
