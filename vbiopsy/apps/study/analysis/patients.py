"""From a study's tables to aligned arrays, by the columns that the validation settings name."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from vbiopsy.apps.study.analysis.exchange import SCANNER_COLUMNS, StudyInputs
from vbiopsy.core.errors import InputError, naming
from vbiopsy.core.tables import column_key, find_column, numbers
from vbiopsy.encoder.measured import Measurement
from vbiopsy.encoder.patients import Patients
from vbiopsy.encoder.settings import ValidationSettings
from vbiopsy.inputs.labels import one_spelling
from vbiopsy.inputs.persons import group_persons, person_column
from vbiopsy.report.manuscript.characteristics import TUMOR_VOLUME

MOST_NUMERIC_STRATA = 10
_VOLUME_COLUMNS = ("tumor_original_shape_VoxelVolume", "original_shape_VoxelVolume", "original_shape_MeshVolume")


def build_patients(
    inputs: StudyInputs, settings: ValidationSettings, input_names: Sequence[str], histology: pd.DataFrame
) -> Patients:
    """Rows are sorted by name, so the order of a table changes nothing."""
    names = pd.Index(sorted(inputs.radiomics.index), name="patient", dtype=object)

    def aligned(table: pd.DataFrame) -> np.ndarray:
        values = table.reindex(names).to_numpy(float)
        return np.where(np.isfinite(values), values, np.nan)

    cohort = inputs.cohort.reindex(names)
    tiles = np.empty(len(names), object)
    for row, name in enumerate(names):
        tiles[row] = np.asarray(inputs.tile_samples.get(name, np.empty((0, histology.shape[1]))), float)
    perturbed = [aligned(table.reindex(columns=input_names)) for table in inputs.perturbed]
    radiomics = aligned(inputs.radiomics.reindex(columns=input_names))
    targets = aligned(histology)
    column = person_column(cohort.columns)
    stated = [*([cohort[column]] if column else []), *inputs.persons]
    halves = pd.DataFrame(radiomics, names), pd.DataFrame(targets, names).dropna(how="all")
    return Patients(
        names=names.to_numpy(),
        persons=group_persons(names, stated, values=halves).to_numpy(),
        radiomics=radiomics,
        histology=targets,
        sites=read_sites(cohort, settings),
        sizes=aligned(read_sizes(inputs, settings).to_frame())[:, 0],
        strata=read_strata(cohort, settings),
        perturbed=np.stack(perturbed, axis=1) if perturbed else np.empty((len(names), 0, len(input_names))),
        tiles=tiles,
    )


def read_sites(cohort: pd.DataFrame, settings: ValidationSettings) -> np.ndarray:
    if settings.site_column is None and not _has(cohort, "site"):
        if settings.design == "leave-one-site-out":
            raise InputError("leave-one-site-out needs each patient's site; add a `site` column to the cohort table")
        return np.full(len(cohort), "")
    return _labels(_column(cohort, settings.site_column or "site", "site_column"))


def read_origins(inputs: StudyInputs, settings: ValidationSettings, names: np.ndarray) -> pd.DataFrame:
    """Each patient's `site` and `scanner` as the user spells them, or empty."""
    cohort = inputs.cohort.reindex(names)

    def stated(*candidates: str) -> pd.Series:
        found = [find_column(cohort, name) for name in candidates if _has(cohort, name)]
        return one_spelling(cohort[found[0]]) if found else pd.Series(index=cohort.index, dtype=object)

    scanners = stated(*SCANNER_COLUMNS)
    scanners = scanners.where(scanners.notna(), pd.Series(inputs.scanners, dtype=object))
    origins = pd.DataFrame({"site": stated(settings.site_column or "site"), "scanner": scanners})
    return origins.where(origins.notna(), "").astype(str)


def read_derived(inputs: StudyInputs, settings: ValidationSettings) -> pd.DataFrame:
    """For the table of patients: the tumor's size, if the radiomics hold it, and the scanner that the headers name."""
    derived = pd.DataFrame(index=inputs.radiomics.index)
    sizes = read_sizes(inputs, settings)
    if sizes.name in inputs.radiomics.columns:
        derived[TUMOR_VOLUME if sizes.name in _VOLUME_COLUMNS else str(sizes.name)] = sizes.astype(float)
    if inputs.scanners:
        derived["scanner"] = pd.Series({name: one for name, one in inputs.scanners.items() if one}, dtype=object)
    return derived


def read_strata(cohort: pd.DataFrame, settings: ValidationSettings) -> np.ndarray:
    if settings.stratify is None:
        return np.full(len(cohort), "")
    column = _column(cohort, settings.stratify, "stratify")
    try:
        values = numbers(column)
    except InputError:
        return _labels(column)
    if values.nunique() > MOST_NUMERIC_STRATA:
        values = pd.qcut(values, 5, labels=False, duplicates="drop")
    return _labels(values)


def read_sizes(inputs: StudyInputs, settings: ValidationSettings) -> pd.Series:
    """Named for its column; empty where no size is known."""
    name = settings.size_column
    if name is not None:
        in_radiomics = _has(inputs.radiomics, name) or (inputs.cohort.empty and not _has(inputs.cohort, name))
        return numbers(_column(inputs.radiomics if in_radiomics else inputs.cohort, name, "size_column"))
    keys = {column: column_key(str(column)) for column in inputs.radiomics.columns}
    volumes = [column for column, key in keys.items() if key.endswith("volume") or "lesionvolume" in key]
    volumes = [column for column in volumes if any(word in keys[column] for word in ("tumor", "tumour", "lesion"))]
    found = [column for column in _VOLUME_COLUMNS if column in keys] or (volumes if len(volumes) == 1 else [])
    return inputs.radiomics[found[0]] if found else pd.Series(dtype=float)


def read_measurements(cohort: pd.DataFrame, settings: ValidationSettings, scores: Sequence[str]) -> list[Measurement]:
    measurements = []
    for entry in settings.measured:
        score, column = map(str.strip, entry.split("=", 1) if "=" in entry else (entry, entry))
        values = numbers(_column(cohort, column, "measured"))
        try:
            measurements.append(Measurement(find_column(pd.DataFrame(columns=list(scores)), score), values))
        except InputError as error:
            raise InputError(
                f"validation.measured: there is no score {score!r} to compare with the column "
                f"{values.name!r}; write score=column ({error})"
            ) from error
    return measurements


def _has(table: pd.DataFrame, name: str) -> bool:
    return column_key(name) in {column_key(str(column)) for column in table.columns}


def _column(table: pd.DataFrame, name: str, setting: str) -> pd.Series:
    if table.columns.empty:
        raise InputError(f"validation.{setting} names the column {name!r}, which no table has; add it (--cohort)")
    with naming(f"validation.{setting}"):
        return table[find_column(table, name)]


def _labels(column: pd.Series) -> np.ndarray:
    return np.array(["" if pd.isna(cell) else " ".join(str(cell).casefold().split()) for cell in column], dtype=str)
