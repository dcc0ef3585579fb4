"""Whether a patient's radiomics lie outside the training cohort. Ranks saturate, so this reads the raw values.

Two distances are watched: how far the features are from their usual values, and how far their combination is from the
usual pattern, which is what the main principal components leave unexplained.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vbiopsy.encoder.differences import cohort_differences, patient_differences
from vbiopsy.encoder.scaling import quantiles
from vbiopsy.stats.axes import main_axes
from vbiopsy.stats.conformal import tail_limit
from vbiopsy.stats.folds import random_folds

FLAG_RATE = 0.01
_MOST_MISSING = 0.5
"""Of a row's features. The distances alone allow any share, where the training cohort is varied."""
_COMPONENTS = 10
_INNER_FOLDS = 5
_FEWEST_FOR_A_SHIFT = 10
_DECILE = 1.28  # deviations from the median to the 10th or 90th percentile
_MISSING_AS = 2.0  # on the asinh scale: about 3.6 deviations


@dataclass(frozen=True)
class UsualRange:
    median: np.ndarray
    below: np.ndarray
    above: np.ndarray
    """One deviation on each side of the median, since radiomics are skewed."""
    axes: np.ndarray
    """[components, columns]"""

    def offsets(self, values: np.ndarray) -> np.ndarray:
        """From the median, in deviations."""
        offsets = values - self.median
        return offsets / np.where(offsets < 0, self.below, self.above)

    def deviations(self, values: np.ndarray) -> np.ndarray:
        """Compressed, so that one wild column among thousands does not decide."""
        return np.arcsinh(self.offsets(values))

    def distances(self, values: np.ndarray) -> np.ndarray:
        """[patients, 2]: from the usual values, and from the usual pattern."""
        deviations = self.deviations(values)
        known = np.where(np.isfinite(deviations), deviations, 0)
        unexplained = known - known @ self.axes.T @ self.axes
        gaps = _MISSING_AS**2 * (~np.isfinite(deviations)).mean(axis=1)
        return np.sqrt(np.column_stack([(known**2).mean(axis=1) + gaps, (unexplained**2).mean(axis=1)]))


@dataclass(frozen=True)
class RangeGuard:
    usual: UsualRange
    limits: np.ndarray

    def objections(self, values: np.ndarray, names: Sequence[str]) -> dict[int, str]:
        """Why each flagged row is out of range."""
        excess = (self.usual.distances(values) / self.limits).max(axis=1)
        is_sparse = np.isnan(values).mean(axis=1) > _MOST_MISSING
        flagged = np.flatnonzero((excess > 1) | is_sparse)
        return {int(row): self._explain(values[row], excess[row], names) for row in flagged}

    def shift(self, values: np.ndarray, names: Sequence[str]) -> str:
        """Names the features in which 3 of 4 rows lie beyond the training cohort's 10th or 90th percentile."""
        if len(values) < _FEWEST_FOR_A_SHIFT:
            return ""
        quartiles = quantiles(values, np.array([0.25, 0.5, 0.75])).T
        quartiles[:, np.isfinite(values).sum(axis=0) < _FEWEST_FOR_A_SHIFT] = np.nan
        low, middle, high = self.usual.offsets(quartiles)
        shifted = (low > _DECILE) | (high < -_DECILE)
        return "; ".join(cohort_differences(quartiles[1], self.usual.median, middle, shifted, names))

    def _explain(self, values: np.ndarray, excess: float, names: Sequence[str]) -> str:
        if excess <= 1:
            return f"{np.isnan(values).sum():,} of {len(values):,} features are missing, which is too many to fill in"
        differences = patient_differences(values, self.usual.median, self.usual.offsets(values), names)
        distance = f"in all, they lie {max(excess - 1, 0.01):.0%} further from the usual than that cohort allows"
        return f"the radiomics are outside the training cohort's range: {'; '.join([*differences, distance])}"


def fit_range_guard(values: np.ndarray, rng: np.random.Generator) -> RangeGuard:
    """From one row a person. The limits come from held-out distances, since a training patient looks closer."""
    folds = random_folds(np.arange(len(values)), _INNER_FOLDS, rng)
    held_out = np.vstack(
        [_fit_usual(values[folds != fold]).distances(values[folds == fold]) for fold in range(_INNER_FOLDS)]
    )
    limits = [tail_limit(distances, FLAG_RATE / held_out.shape[1]) for distances in held_out.T]
    return RangeGuard(_fit_usual(values), np.maximum(limits, 1e-3) * (1 + 1e-6))


def _fit_usual(values: np.ndarray) -> UsualRange:
    lowest, low, median, high, highest = quantiles(values, np.array([0, 0.1, 0.5, 0.9, 1])).T
    whole = np.where(highest > lowest, highest - lowest, np.inf)
    below, above = (np.where(side > 0, side / _DECILE, whole) for side in (median - low, high - median))
    plain = UsualRange(median, below, above, np.empty((0, values.shape[1])))
    count = min(_COMPONENTS, len(values) // 4, values.shape[1] // 3)
    if count == 0:
        return plain
    deviations = np.nan_to_num(plain.deviations(values).astype(np.float32), posinf=0, neginf=0)
    return UsualRange(median, below, above, main_axes(deviations, count))
