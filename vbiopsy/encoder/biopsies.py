"""One model's results for some patients."""

from dataclasses import dataclass, replace

import numpy as np

from vbiopsy.encoder.drawing import Drawing
from vbiopsy.encoder.fit import Encoder
from vbiopsy.encoder.patients import Patients
from vbiopsy.encoder.uncertainty import Uncertainty

FINAL = "final"
BY_ROW = ("features", "redrawn", "scores", "vector_scores", "low", "high")


@dataclass(frozen=True)
class Biopsies:
    names: np.ndarray
    fold: str
    """The fold whose model made them, or `final`."""
    features: np.ndarray
    redrawn: np.ndarray
    """The mean features of the tiles drawn from `features`."""
    scores: np.ndarray
    vector_scores: np.ndarray
    """Of `features` themselves."""
    low: np.ndarray
    high: np.ndarray
    uncertainty: Uncertainty

    def take(self, rows: np.ndarray) -> "Biopsies":
        return replace(self, **{name: getattr(self, name)[rows] for name in ("names", *BY_ROW)})


def take_biopsies(
    patients: Patients, fold: str, encoder: Encoder, uncertainty: Uncertainty, drawing: Drawing
) -> Biopsies:
    features = encoder.predict(patients)
    redrawn = drawing.redraw(features, patients.names)
    scores = drawing.scores(redrawn)
    low, high = scores - uncertainty.margin, scores + uncertainty.margin
    if drawing.pack is not None:
        probability = [score.probability for score in drawing.pack.scores.values()]
        low, high = np.where(probability, low.clip(0, 1), low), np.where(probability, high.clip(0, 1), high)
    return Biopsies(patients.names, fold, features, redrawn, scores, drawing.scores(features), low, high, uncertainty)
