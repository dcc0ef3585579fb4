"""A caller's radiomics as the rows that a model reads, under the caller's own index."""

from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from vbiopsy.apps.study.analysis.patients import read_sites
from vbiopsy.core.errors import InputError, naming, some_of, wrong_type
from vbiopsy.core.tables import column_key, numbers, read_columns, read_features
from vbiopsy.core.tables.columns import IDENTIFIER_KEYS, PATIENT_KEYS
from vbiopsy.encoder.model import Model
from vbiopsy.encoder.patients import Patients
from vbiopsy.encoder.settings import ValidationSettings

Radiomics: TypeAlias = pd.DataFrame | pd.Series | Path | str


def read_rows(radiomics: Radiomics, model: Model) -> tuple[pd.Index, Patients]:
    """The patients are named by their positions in the index."""
    table = _as_frame(radiomics)
    table = _indexed(table.rename(columns=lambda name: " ".join(str(name).split())))
    if not len(table):
        raise InputError("radiomics has no rows; give a row for each patient")
    inputs = list(model.manifest.input_names)
    repeated = table.columns[table.columns.duplicated()].intersection(inputs)
    if len(repeated):
        raise InputError(f"radiomics has several columns named {some_of(repeated)}; keep one of each")
    model.require_inputs(list(table.columns))
    values = table.loc[:, table.columns.isin(inputs)].reindex(columns=inputs)
    with naming("radiomics"):
        texts = values.select_dtypes(exclude=["number", "bool"])
        values = values.assign(**{str(name): numbers(column) for name, column in texts.items()})
    sites = read_sites(table, ValidationSettings())
    return table.index, Patients.of(values.to_numpy(float, na_value=np.nan), sites=sites)


def _as_frame(radiomics: object) -> pd.DataFrame:
    if isinstance(radiomics, pd.DataFrame):
        return radiomics
    if isinstance(radiomics, pd.Series):
        return radiomics.to_frame().T.infer_objects()
    if not isinstance(radiomics, str | PathLike):
        allowed = "a DataFrame with the columns in `model.input_names`, one row of it, or the path of such a table"
        raise wrong_type("radiomics", radiomics, allowed)
    path = Path(radiomics).expanduser()
    table = read_features(path)
    sites = [name for name in (*table.values, *table.text_columns) if column_key(name) == "site"]
    if not sites:
        return table.values
    return table.values.drop(columns=sites, errors="ignore").join(read_columns(path, table.identifier, sites))


def _indexed(table: pd.DataFrame) -> pd.DataFrame:
    """Where the index only numbers the rows, a column of identifiers takes its place."""
    if table.index.name is not None or not pd.api.types.is_integer_dtype(table.index):
        return table
    named = [name for name in table.columns if column_key(name) in PATIENT_KEYS]
    named += [name for name in table.columns[:1] if column_key(name) in IDENTIFIER_KEYS or table[name].dtype == object]
    return table.set_index(named[0], drop=False).rename_axis("patient") if named else table
