"""The models of the markers that a screen found, as it stores them."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit

from vbiopsy.core.errors import InputError
from vbiopsy.core.settings import Document, Settings
from vbiopsy.core.space import FeatureSpace

MARKERS_FILE = "markers.json"


class Marker(Settings):
    marker: str
    positive: str
    cohort: str
    auroc: float
    ppv: float | None
    """Empty where no held-out patient was called."""
    threshold: float
    intercept: float
    weights: tuple[float, ...]


@dataclass(frozen=True)
class MarkerCall:
    marker: str
    positive: str
    cohort: str
    probability: float
    called: bool
    auroc: float
    ppv: float | None
    """The last two are the screen's, for patients. One tile tells less than a patient's many."""

    def __str__(self) -> str:
        return (
            f"{self.marker} {self.positive} ({self.cohort}): probability {self.probability:.2f}, "
            f"{'above' if self.called else 'below'} its threshold; AUROC {self.auroc:.2f} for whole patients."
        )


class Markers(Document):
    FORMAT: ClassVar[str] = "vbiopsy markers"

    space: FeatureSpace | None
    """Empty where the screen's table did not record it."""
    cohort_column: str | None = None
    markers: tuple[Marker, ...]

    def require_space(self, space: FeatureSpace) -> None:
        if self.space is None:
            raise InputError(
                "these markers were learned from a table that does not record its feature space; "
                "screen bags instead, or state the space in the setting histology.foreign_space"
            )
        space.require_same(self.space, ours="the index", theirs="the screen")
        if any(len(marker.weights) != space.feature_dim for marker in self.markers):
            raise InputError(f"a marker does not have {space.feature_dim} weights; run the screen again")

    def predict(self, tiles: np.ndarray, cohort: str | None = None) -> tuple[MarkerCall, ...]:
        """From the mean probability over one patient's `tiles` [n, features], for one cohort's markers or for all."""
        calls = []
        for one in self.markers:
            if cohort is None or one.cohort.casefold() == cohort.casefold():
                probability = float(expit(tiles @ np.array(one.weights) + one.intercept).mean())
                called = probability >= one.threshold
                calls.append(MarkerCall(one.marker, one.positive, one.cohort, probability, called, one.auroc, one.ppv))
        return tuple(calls)
