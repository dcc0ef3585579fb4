"""A cohort as aligned arrays. Fitting receives only `take(training rows)`, so it cannot see the rest."""

import hashlib
from dataclasses import dataclass, fields

import numpy as np


@dataclass(frozen=True)
class Patients:
    """One row a patient in every field. A missing number is NaN, and missing text is empty."""

    names: np.ndarray
    persons: np.ndarray
    """Rows that share one are never parted by a split, and count once."""
    radiomics: np.ndarray
    histology: np.ndarray
    sites: np.ndarray
    sizes: np.ndarray
    strata: np.ndarray
    perturbed: np.ndarray
    """[patients, changes of the mask, columns]"""
    tiles: np.ndarray
    """Objects: each patient's sample [tiles, features] of tile vectors, which may be empty."""

    @classmethod
    def of(
        cls,
        radiomics: np.ndarray,
        histology: np.ndarray | None = None,
        persons: np.ndarray | None = None,
        sites: np.ndarray | None = None,
    ) -> "Patients":
        """From bare arrays. The rows are named by their positions."""
        count = len(radiomics)
        names = np.arange(count).astype(str)
        blank = np.full(count, "")
        return cls(
            names=names,
            persons=names if persons is None else persons,
            radiomics=np.where(np.isfinite(radiomics), radiomics, np.nan),
            histology=np.empty((count, 0)) if histology is None else histology,
            sites=blank if sites is None else sites,
            sizes=np.full(count, np.nan),
            strata=blank,
            perturbed=np.empty((count, 0, radiomics.shape[1])),
            tiles=np.empty((count, 0, 0)),
        )

    def __len__(self) -> int:
        return len(self.names)

    def take(self, rows: np.ndarray) -> "Patients":
        return Patients(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def n_persons(self) -> int:
        return len(set(self.persons))

    @property
    def paired(self) -> np.ndarray:
        return np.isfinite(self.histology).any(axis=1)


def fingerprints(rows: np.ndarray) -> np.ndarray:
    """A short hash of each row, which recognizes the same measurements under another name."""
    with np.errstate(over="ignore"):
        canonical = np.nan_to_num(rows.astype("<f4")) + np.float32(0)
    return np.array([hashlib.sha256(row.tobytes()).hexdigest()[:16] for row in canonical], dtype=str)
