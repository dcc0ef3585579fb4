"""How well a feature repeats when it is measured again."""

import numpy as np


def icc(measurements: np.ndarray) -> np.ndarray:
    """ICC(2,1), absolute agreement, for each column of [repeats, patients, columns].

    A patient who lacks a repeat is left out of that column. It is NaN without three patients who differ.
    """
    repeats = len(measurements)
    complete = np.isfinite(measurements).all(axis=0)
    patients = complete.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        values = np.where(complete, measurements, 0)
        values = (values - values.sum(axis=(0, 1)) / (repeats * patients)) * complete
        patient_squares = repeats * (values.mean(axis=0) ** 2).sum(axis=0)
        repeat_squares = (values.sum(axis=1) ** 2).sum(axis=0) / patients
        error_squares = (values**2).sum(axis=(0, 1)) - patient_squares - repeat_squares
        between, bias = patient_squares / (patients - 1), repeat_squares / (repeats - 1)
        error = error_squares / ((patients - 1) * (repeats - 1))
        total = between + (repeats - 1) * error + repeats * (bias - error) / patients
        return np.where(patients >= 3, (between - error) / total, np.nan)
