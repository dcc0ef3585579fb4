"""One model's results for some patients."""

from dataclasses import dataclass, replace

import numpy as np

from vbiopsy.encoder.fit import Encoder
from vbiopsy.encoder.patients import Patients
from vbiopsy.encoder.uncertainty import Uncertainty, redrawn, scores_of
from vbiopsy.packs.pack import Pack

FINAL = "final"


@dataclass(frozen=True)
class Biopsies:
    names: np.ndarray
    fold: str
    """The fold whose model made them, or `final`."""
    features: np.ndarray
    redrawn: np.ndarray
    """The features of the tiles drawn from `features`."""
    scores: np.ndarray
    low: np.ndarray
    high: np.ndarray
    uncertainty: Uncertainty

    def take(self, rows: np.ndarray) -> "Biopsies":
        by_row = ("names", "features", "redrawn", "scores", "low", "high")
        return replace(self, **{name: getattr(self, name)[rows] for name in by_row})


def take_biopsies(
    patients: Patients, fold: str, encoder: Encoder, uncertainty: Uncertainty, pack: Pack | None
) -> Biopsies:
    features = encoder.predict(patients)
    tile_features = redrawn(features, pack)
    scores = scores_of(tile_features, pack)
    low, high = scores - uncertainty.margin, scores + uncertainty.margin
    if pack is not None:
        probability = [bool(target.classes) for target in pack.scorers.index.targets for _ in target.meanings]
        low, high = np.where(probability, low.clip(0, 1), low), np.where(probability, high.clip(0, 1), high)
    return Biopsies(patients.names, fold, features, tile_features, scores, low, high, uncertainty)
