"""Whom each tile belongs to, and what is true of it."""

from dataclasses import dataclass, fields, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from vbiopsy.classifiers.performance import MOST_MIXED_SHARE

Unit = Literal["patient", "slide"]


@dataclass(frozen=True)
class Cases:
    """One row a tile. Tiles are pooled by `units`, which are patients or slides, and split by `patients`."""

    unit: Unit
    names: np.ndarray
    units: np.ndarray
    patients: np.ndarray
    truth: np.ndarray
    """[tiles, targets]: the position of the class; NaN where unknown."""
    unit_truth: np.ndarray
    """The same for the tile's unit. A unit whose labels differ has none, and where many do, no unit has."""

    @classmethod
    def of(cls, names: np.ndarray, patients: np.ndarray, slides: np.ndarray | None, truth: np.ndarray) -> "Cases":
        """Tiles are pooled by patient, unless a patient's slides have different labels."""
        if slides is not None and _varies(truth, patients).sum() > _varies(truth, slides).sum():
            return cls.pooled_by("slide", names, slides, patients, truth)
        return cls.pooled_by("patient", names, patients, patients, truth)

    @classmethod
    def pooled_by(
        cls, unit: Unit, names: np.ndarray, units: np.ndarray, patients: np.ndarray, truth: np.ndarray
    ) -> "Cases":
        shared = pd.DataFrame(truth).groupby(units).transform("first").to_numpy(float)
        mixed = pd.DataFrame(truth).groupby(units).transform("nunique").to_numpy() > 1
        return cls(unit, names, units, patients, truth, np.where(mixed | _often_varies(truth, units), np.nan, shared))

    def rows(self, chosen: np.ndarray) -> Self:
        return replace(self, **{field.name: getattr(self, field.name)[chosen] for field in fields(self)[1:]})


def _varies(truth: np.ndarray, units: np.ndarray) -> np.ndarray:
    return (pd.DataFrame(truth).groupby(units).nunique() > 1).any().to_numpy()


def _often_varies(truth: np.ndarray, units: np.ndarray) -> np.ndarray:
    """For each target, whether it is a label of tiles rather than of their units."""
    kinds = pd.DataFrame(truth).groupby(units).nunique()
    return ((kinds > 1).sum() > MOST_MIXED_SHARE * (kinds > 0).sum()).to_numpy()
