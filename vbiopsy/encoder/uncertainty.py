"""How far the truth may lie from a prediction, learned from the training patients' left-out errors."""

from dataclasses import dataclass

import numpy as np

from vbiopsy.encoder.drawing import Drawing
from vbiopsy.encoder.patients import Patients
from vbiopsy.encoder.settings import ValidationSettings
from vbiopsy.stats.conformal import conformal_margin
from vbiopsy.stats.folds import first_rows

MAX_REDRAWN_PATIENTS = 300


@dataclass(frozen=True)
class Uncertainty:
    margin: np.ndarray
    """Half the width of each score's conformal interval."""
    compatible: np.ndarray
    """[tiles, features]: offsets from a prediction to other mean vectors that the MRI does not rule out."""
    within_tumor: np.ndarray
    """[tiles, features]: offsets from a tumor's mean vector to single tiles."""


def fit_uncertainty(
    training: Patients, left_out: np.ndarray, drawing: Drawing, settings: ValidationSettings, rng: np.random.Generator
) -> Uncertainty:
    first = first_rows(training.persons)  # a second row of a person is no new draw
    training, left_out = training.take(first), left_out[first]
    if drawing.pack is None:
        no_tiles = np.empty((0, left_out.shape[1]))
        return Uncertainty(conformal_margin(training.histology - left_out, settings.coverage), no_tiles, no_tiles)
    rows = rng.permutation(len(training))[:MAX_REDRAWN_PATIENTS]
    errors = drawing.scores(training.histology[rows]) - drawing.calibration_scores(left_out[rows])
    deviations = [tiles - tiles.mean(axis=0) for tiles in training.tiles[rows] if len(tiles) > 1]
    return Uncertainty(
        conformal_margin(errors, settings.coverage),
        _extremes(training.histology - left_out, settings),
        _extremes(np.vstack([left_out[:0], *deviations]), settings),
    )


def _extremes(offsets: np.ndarray, settings: ValidationSettings) -> np.ndarray:
    """Real offsets at the two ends of the interval along their main axis, then along the second, and so on."""
    from sklearn.utils.extmath import randomized_svd

    axes = min(-(-settings.extra_tiles // 2), *offsets.shape)
    if axes == 0:
        return offsets[:0]
    positions = randomized_svd(offsets - offsets.mean(axis=0), axes, random_state=0)[0]
    low = int((1 - settings.coverage) / 2 * len(offsets))
    return offsets[np.argsort(positions, axis=0)[[low, -1 - low]].T.ravel()[: settings.extra_tiles]]
