"""Whom a model was trained on, so that it is never judged on them."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from vbiopsy.classifiers.files import CLASSIFIER_FOLDER, find_classifier
from vbiopsy.core.tables import read_keyed

PATIENTS_FILE = "patients.csv"
OTHER_NAMES = "other_names"
NAME_SEPARATOR = " | "

TrainedOn = dict[str, int]
"""The fold that held out each training patient, or 0, by the `patient_digest` of each of their names."""


def patient_digest(patient: str) -> str:
    """Enough to know a patient again, without spelling out the identifier in a file that may be shared."""
    return hashlib.sha256(patient.encode()).hexdigest()[:16]


def seen_among(record: TrainedOn, patients: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """The fold of each patient who is in the record under any of their names, in alphabetical order."""
    seen: dict[str, int] = {}
    for patient in sorted(patients):
        for digest in map(patient_digest, patients[patient]):
            if digest in record:
                seen.setdefault(patient, record[digest])
    return seen


def classifier_record(folder: str | Path) -> TrainedOn:
    """A single classifier keeps no model that left a patient out. An ensemble's record is in its own file."""
    return dict.fromkeys(map(patient_digest, training_names(folder)), 0)


def training_names(folder: str | Path) -> tuple[str, ...]:
    """Whom a classifier learned from. Empty once it has left the results of `train classifier`, which list them."""
    own = find_classifier(folder).resolve()
    listed = own.with_name(PATIENTS_FILE)
    if own.name != CLASSIFIER_FOLDER or not listed.is_file():
        return ()
    table = read_keyed(listed)
    others = table[OTHER_NAMES].dropna() if OTHER_NAMES in table else ()
    return *table.index, *(name for cell in others for name in cell.split(NAME_SEPARATOR))
