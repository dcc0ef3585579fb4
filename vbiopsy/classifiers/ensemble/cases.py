"""Whom each tile belongs to, and what is true of it."""

from dataclasses import dataclass, fields, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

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
    """The same for the tile's unit. A target whose labels differ within any unit has none."""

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
        return cls(unit, names, units, patients, truth, np.where(_varies(truth, units), np.nan, shared))

    def rows(self, chosen: np.ndarray) -> Self:
        return replace(self, **{field.name: getattr(self, field.name)[chosen] for field in fields(self)[1:]})


def _varies(truth: np.ndarray, units: np.ndarray) -> np.ndarray:
    return (pd.DataFrame(truth).groupby(units).nunique() > 1).any().to_numpy()
