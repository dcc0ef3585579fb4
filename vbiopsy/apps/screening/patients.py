"""A sample of tiles for each patient of a screen, and what became of each bag or row."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np

from vbiopsy.apps.screening.options import ScreenOptions
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.space import FeatureSpace
from vbiopsy.inputs.patient_tables import PatientTables
from vbiopsy.inputs.specimens import StoredSpecimens
from vbiopsy.inputs.vectors import Owners, sample_tiles
from vbiopsy.packs.manifest import read_manifest
from vbiopsy.runs.status import Status


@dataclass(frozen=True)
class Patients:
    space: FeatureSpace | None
    bags: dict[str, np.ndarray]
    statuses: list[Status]
    notes: list[str]
    joining: list[str]
    """Further notes, on how the names were matched with the table."""


def read_patients(
    options: ScreenOptions, tables: PatientTables, wanted: Container[str], markers: Sequence[str]
) -> Patients:
    """A copy of another patient's vectors would leak, and fails."""
    path = options.features
    stated = options.config.histology.foreign_space
    stated = read_manifest(options.config.pack).space if stated == "pack" else stated
    specimens = StoredSpecimens(path, stated, markers, out=options.out)
    if specimens.kind not in ("bag", "table"):
        raise InputError(f"{path} holds {specimens.kind}s, and a screen reads features; run `vbiopsy embed` first")
    owners = Owners(tables, wanted)
    bags = sample_tiles(owners.vectors_by_patient(specimens, split_bags=True), options.testing.max_tiles, options.seed)
    unmatched = owners.unwanted
    if not bags:
        raise InputError(
            f"nothing in {path} is a patient of the table ({some_of(specimens.failures or unmatched, 3)}); "
            "use the same identifiers, or give the table a `slide` column"
        )
    notes = specimens.notes
    if unmatched:
        notes.append(f"{len(unmatched):,} have no patient or cohort and are left out: {some_of(unmatched, 3)}.")
    left_out = dict.fromkeys(unmatched, "the table gives it no patient or cohort") | owners.left_out
    statuses = [status for status in specimens.statuses if status.status == "failed"]
    statuses += [Status(name, "failed", "screen", why) for name, why in owners.copies.items()]
    statuses += [Status(name, message=f"left out: {why}") for name, why in left_out.items()]
    statuses += map(Status, owners.used)
    order_read = {status.patient: position for position, status in enumerate(specimens.statuses)}
    statuses.sort(key=lambda status: order_read.get(status.patient, len(order_read)))
    return Patients(specimens.space, bags, statuses, notes, owners.notes)
