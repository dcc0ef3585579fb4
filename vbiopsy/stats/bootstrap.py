"""Bootstrap intervals over patients. One seed gives the same resamples, so that comparisons are paired."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

RESAMPLES = 2000


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, statistics: np.ndarray) -> "Estimate":
        """From a statistic computed under each row of `patient_weights`."""
        low, high = np.quantile(statistics[1:], [0.025, 0.975])
        return cls(float(statistics[0]), float(low), float(high))


@lru_cache(maxsize=1)  # a study asks for the same ones for each of its intervals
def patient_weights(patients: int, seed: int) -> np.ndarray:
    """[1 + RESAMPLES, patients], each row summing to 1: the cohort itself, then its resamples."""
    counts = np.random.default_rng(seed).multinomial(patients, np.full(patients, 1 / patients), RESAMPLES)
    weights = np.vstack([np.ones(patients), counts]) / patients
    weights.flags.writeable = False
    return weights


def mean(values: np.ndarray, seed: int) -> Estimate:
    return Estimate.of(patient_weights(len(values), seed) @ values)


def ratio_of_means(values: np.ndarray, reference: np.ndarray, seed: int) -> Estimate:
    weights = patient_weights(len(values), seed)
    above, below = weights @ values, weights @ reference
    return Estimate.of(np.divide(above, below, out=np.ones_like(above), where=below > 0))


def mean_over_pairs(distances: np.ndarray, seed: int) -> Estimate:
    """The mean off-diagonal distance. Each patient is in both ends of its pairs, which doubles its influence."""
    per_patient = distances.sum(axis=1) / (len(distances) - 1)
    return mean(2 * per_patient - per_patient.mean(), seed)
