"""Whom each tile belongs to, and what is true of it."""

from dataclasses import dataclass, fields, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from vbiopsy.classifiers.performance import shared_truth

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
    """The same for the tile's unit, from `shared_truth`."""

    @classmethod
    def of(
        cls,
        names: np.ndarray,
        patients: np.ndarray,
        slides: np.ndarray | None,
        truth: np.ndarray,
        unit: Unit | None = None,
    ) -> "Cases":
        """Without a `unit`, tiles are pooled by patient, unless a patient's slides have different labels."""
        if unit is None and slides is not None:
            unit = "slide" if _varies(truth, patients).sum() > _varies(truth, slides).sum() else "patient"
        if unit == "slide" and slides is not None:
            return cls("slide", names, slides, patients, truth, shared_truth(truth, slides))
        return cls("patient", names, patients, patients, truth, shared_truth(truth, patients))

    def rows(self, chosen: np.ndarray) -> Self:
        return replace(self, **{field.name: getattr(self, field.name)[chosen] for field in fields(self)[1:]})


def _varies(truth: np.ndarray, units: np.ndarray) -> np.ndarray:
    return (pd.DataFrame(truth).groupby(units).nunique() > 1).any().to_numpy()
