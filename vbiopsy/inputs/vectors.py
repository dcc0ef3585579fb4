"""Whose each bag or row of features is, and which must not be learned from."""

import hashlib
from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from vbiopsy.core.barcodes import is_normal_sample
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.identifiers import whole_number
from vbiopsy.inputs.identifiers import require_identifiers
from vbiopsy.inputs.patient_tables import PatientTables
from vbiopsy.inputs.specimens import Specimen, SpecimenReader


class Owned(NamedTuple):
    name: str
    patient: str
    vectors: np.ndarray
    """A bag's tiles, or one row of a table."""


class Copies:
    """The same vectors under two patients' names would be on both sides of a split."""

    def __init__(self) -> None:
        self._owners: dict[Hashable, str] = {}

    def objection(self, patient: str, vectors: np.ndarray) -> str | None:
        owner = self._owners.setdefault(hashlib.sha256(vectors.tobytes()).digest(), patient)
        return None if owner == patient else f"its features equal those of {owner}; remove one"


class Owners:
    """With `wanted`, only those patients' vectors are looked at."""

    def __init__(self, tables: PatientTables, wanted: Container[str] | None = None) -> None:
        self._tables = tables
        self._wanted = wanted
        self._copies = Copies()
        self._spellings: dict[str, str] = {}
        self.left_out: dict[str, str] = {}
        """By name, why the tables' labels are not about it."""
        self.copies: dict[str, str] = {}
        self.unwanted: list[str] = []
        self.used: list[str] = []

    def vectors_by_patient(self, specimens: SpecimenReader, *, split_bags: bool = False) -> Iterator[Owned]:
        """Each bag or row that may be learned from. `split_bags` parts a bag of which the table names the slides."""
        for specimen in specimens:
            named: Iterable[tuple[str, np.ndarray]]
            if specimens.pooled:
                named = self._slides_in(specimen) if split_bags else [(specimen.name, specimen.features)]
            else:
                require_identifiers(specimens.identifier, specimen.row_names, specimens.path)
                named = zip(specimen.row_names, specimen.features[:, None], strict=True)
            for name, vectors in named:
                patient = self._patient_of(name, vectors)
                if patient is not None:
                    self.used.append(name)
                    yield Owned(name, patient, vectors)

    def _slides_in(self, specimen: Specimen) -> list[tuple[str, np.ndarray]]:
        def is_listed(name: str) -> bool:
            return self._tables.patient_of(name) in self._tables.tables[0].index

        origins = specimen.bag.origins if specimen.bag else ()
        if is_listed(specimen.name) or not any(is_listed(origin.name) for origin in origins):
            return [(specimen.name, specimen.features)]
        parts = np.split(specimen.features, np.cumsum([origin.n_tiles for origin in origins])[:-1])
        return [(origin.name, part) for origin, part in zip(origins, parts, strict=True) if len(part)]

    def _patient_of(self, name: str, vectors: np.ndarray) -> str | None:
        """None for what goes into `unwanted`, `left_out` or `copies`."""
        patient = self._tables.patient_of(name)
        if self._wanted is not None and patient not in self._wanted and not is_normal_sample(name):
            self.unwanted.append(name)
            return None
        listed = self._tables.listed_name(name)
        if whole_number(name) and whole_number(listed) == whole_number(name):
            first = self._spellings.setdefault(listed, name)
            if first != name:
                raise InputError(f"both {first} and {name} could be the table's patient {listed}; list each, or rename")
        if is_normal_sample(name):
            self.left_out[name] = "its barcode marks normal tissue"
        elif listed in self._tables.further_rows:
            self.left_out[name] = f"it is the person {patient} again, with other labels"
        elif objection := self._copies.objection(patient, vectors):
            self.copies[name] = objection
        else:
            return patient
        return None

    @property
    def notes(self) -> list[str]:
        respelt = [f"{name} with {listed}" for listed, name in self._spellings.items() if name != listed]
        unused = [f"{name} ({why})" for name, why in (self.left_out | self.copies).items()]
        notes = list(self._tables.notes)
        if respelt:
            notes.append(
                f"{len(respelt):,} names were joined with the table's as the same number: {some_of(respelt, 3)}."
            )
        if unused:
            notes.append(f"{len(unused):,} are left out: {some_of(unused, 3)}.")
        return notes


def sample_tiles(owned: Iterable[Owned], most: int, seed: int) -> dict[str, np.ndarray]:
    """A patient's slides make one bag, so that no patient is in two folds."""
    rng = np.random.default_rng(seed)
    kept = defaultdict(list)
    for _, patient, vectors in owned:
        # Keeping the lowest of random keys, slide by slide, gives an even sample of all a patient's tiles.
        keys = rng.random(len(vectors))
        lowest = np.argsort(keys)[:most]
        kept[patient].append((keys[lowest], vectors[lowest]))
    tiles = {}
    for patient in sorted(kept):
        keys, vectors = (np.concatenate(parts) for parts in zip(*kept.pop(patient), strict=True))
        tiles[patient] = vectors[np.argsort(keys)[:most]]
    return tiles
