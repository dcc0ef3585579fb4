"""Bags, or the rows of a feature table, as a sample of tiles for each patient."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.screening.options import ScreenOptions
from vbiopsy.core.barcodes import is_normal_sample
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.progress import track
from vbiopsy.core.space import FeatureSpace
from vbiopsy.core.tables import column_key, is_table, read_features
from vbiopsy.histology.bags import read_bag
from vbiopsy.histology.inputs import find_histology
from vbiopsy.inputs.columns import is_bookkeeping, outcome_columns
from vbiopsy.inputs.identifiers import require_identifiers
from vbiopsy.inputs.patient_tables import PatientTables
from vbiopsy.inputs.specimens import space_of_result
from vbiopsy.inputs.vectors import Owners
from vbiopsy.packs.columns import feature_columns
from vbiopsy.packs.manifest import read_manifest
from vbiopsy.runs.status import Status, failures_among

Rows = Iterator[tuple[str, np.ndarray]]
"""A slide's or tile's name, with its vectors."""


@dataclass
class Patients:
    space: FeatureSpace | None = None
    bags: dict[str, np.ndarray] = field(default_factory=dict)
    statuses: list[Status] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    joining: list[str] = field(default_factory=list)
    """Further notes, on how the names were matched with the table."""

    @property
    def failures(self) -> tuple[str, ...]:
        return failures_among(self.statuses)


def read_patients(
    options: ScreenOptions, tables: PatientTables, wanted: Container[str], markers: Sequence[str]
) -> Patients:
    """Each of a patient's tiles is as likely to be kept. A copy of another patient's vectors would leak, and fails."""
    path = options.features
    found = Patients()
    rng = np.random.default_rng(options.seed)
    stated = options.config.histology.foreign_space
    stated = read_manifest(options.config.pack).space if stated == "pack" else stated
    kept = defaultdict[str, list[tuple[float, np.ndarray]]](list)
    unmatched = []
    owners = Owners(tables)
    if is_table(path):
        rows = _table_rows(path, stated, found, markers)
    else:
        rows = _bags(path, stated, found, tables, options.out)
    for name, vectors in rows:
        if tables.patient_of(name) not in wanted and not is_normal_sample(name):
            unmatched.append(name)
            found.statuses.append(Status(name, message="left out: the table gives it no patient or cohort"))
            continue
        patient = owners.patient_of(name, vectors)
        if name in owners.copies:
            found.statuses.append(Status(name, "failed", "screen", owners.copies[name]))
        elif patient is None:
            found.statuses.append(Status(name, message=f"left out: {owners.left_out[name]}"))
        else:
            lots = rng.random(len(vectors))
            drawn = [(lots[row], vectors[row].copy()) for row in np.argsort(lots)[: options.testing.max_tiles]]
            kept[patient] = sorted(kept[patient] + drawn, key=lambda pair: pair[0])[: options.testing.max_tiles]
            found.statuses.append(Status(name))
    if not kept:
        raise InputError(
            f"nothing in {path} is a patient of the table ({some_of(found.failures or unmatched, 3)}); "
            "use the same identifiers, or give the table a `slide` column"
        )
    if unmatched:
        found.notes.append(f"{len(unmatched):,} have no patient or cohort and are left out: {some_of(unmatched, 3)}.")
    found.joining = owners.notes
    found.bags = {patient: np.array([vector for _, vector in pairs]) for patient, pairs in kept.items()}
    return found


def _table_rows(path: Path, stated: FeatureSpace | None, found: Patients, markers: Sequence[str]) -> Rows:
    table = read_features(path)
    values = table.values
    require_identifiers(table.identifier, values.index, path)
    found.notes += table.notes
    found.space = space_of_result(path) or stated
    numbered = values.columns.str.fullmatch(r"(?i)feature\W?_?\d+").sum()
    values = feature_columns(values, numbered) if numbered else _without_labels(values, markers)
    if values.empty:
        raise InputError(f"every column of {path} is a marker or an outcome; name the markers with --target")
    unused = table.values.columns.difference(values.columns)
    if len(unused):
        found.notes.append(f"Columns that are not features were set aside: {some_of(unused)}.")
    if found.space and values.shape[1] != found.space.feature_dim:
        raise InputError(f"{path} has {values.shape[1]} features, not its space's {found.space.feature_dim}; check it")
    for name, vector in zip(values.index, values.to_numpy(), strict=True):
        gaps = np.count_nonzero(~(np.abs(vector) <= np.finfo(np.float32).max))
        if gaps:
            found.statuses.append(Status(name, "failed", "table", f"{gaps} of its features are missing"))
        else:
            yield name, vector[None].astype(np.float32)


def _without_labels(values: pd.DataFrame, markers: Sequence[str]) -> pd.DataFrame:
    """A marker that was left among the features would predict itself."""
    keys = set(map(column_key, markers))
    labels = [name for name in values if column_key(name) in keys or is_bookkeeping(name)]
    return values.drop(columns=[*labels, *outcome_columns(values)])


def _bags(path: Path, stated: FeatureSpace | None, found: Patients, tables: PatientTables, skip: Path) -> Rows:
    files = find_histology(path, skip)
    patients = set(tables.tables[0].index)
    if files.kind != "bag":
        raise InputError(f"{path} holds {files.kind}s, and a screen reads features; run `vbiopsy embed` first")
    for name, file in track(list(zip(files.names, files.files, strict=True)), "Reading bags"):
        try:
            bag = read_bag(file, stated)
            found.space = found.space or bag.space
            found.space.require_same(bag.space, ours="the first bag", theirs=file.name)
        except InputError as error:
            found.statuses.append(Status(name, "failed", "histology", str(error)))
            continue
        if tables.patient_of(name) in patients or not any(
            tables.patient_of(one.name) in patients for one in bag.origins
        ):
            yield name, bag.features
        else:  # the table names the slides or tiles inside it
            parts = np.split(bag.features, np.cumsum([origin.n_tiles for origin in bag.origins])[:-1])
            yield from ((origin.name, part) for origin, part in zip(bag.origins, parts, strict=True) if len(part))
