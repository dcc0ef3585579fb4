"""Column-wise scalers, fitted on training rows. Missing values stay missing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vbiopsy.encoder.settings import Scaling

_KNOTS = 65
_UNIFORM_LIMIT = np.sqrt(3)  # a uniform variable within this limit has unit variance
_SHARED_UNIT_RATIO = 30


@dataclass(frozen=True)
class LinearScaler:
    center: np.ndarray
    spread: np.ndarray

    def forward(self, values: np.ndarray) -> np.ndarray:
        return (values - self.center) / self.spread

    def inverse(self, scaled: np.ndarray) -> np.ndarray:
        return scaled * self.spread + self.center

    def of_columns(self, columns: list[int]) -> "LinearScaler":
        return LinearScaler(self.center[columns], self.spread[columns])


@dataclass(frozen=True)
class RankScaler:
    """To uniform ranks among the training rows. Tied values share their middle rank."""

    knots: np.ndarray
    """[columns, k]: evenly spaced quantiles."""

    @cached_property
    def _grid(self) -> np.ndarray:
        return np.linspace(-_UNIFORM_LIMIT, _UNIFORM_LIMIT, self.knots.shape[1])

    @cached_property
    def _levels(self) -> np.ndarray:
        rises = np.diff(self.knots, axis=1, prepend=-np.inf, append=np.inf) > 0
        first = np.maximum.accumulate(np.where(rises[:, :-1], self._grid, -np.inf), axis=1)
        last = np.minimum.accumulate(np.where(rises[:, 1:], self._grid, np.inf)[:, ::-1], axis=1)[:, ::-1]
        return (first + last) / 2

    def forward(self, values: np.ndarray) -> np.ndarray:
        columns = zip(np.ascontiguousarray(values.T), self.knots, self._levels, strict=True)
        return np.array([np.interp(*column) for column in columns]).T

    def inverse(self, scaled: np.ndarray) -> np.ndarray:
        columns = zip(scaled.T, self.knots, strict=True)
        return np.array([np.interp(column, self._grid, knots) for column, knots in columns]).T

    def of_columns(self, columns: list[int]) -> "RankScaler":
        return RankScaler(self.knots[columns])


Scaler = LinearScaler | RankScaler


def fit_scaler(values: np.ndarray, scaling: Scaling) -> Scaler:
    if scaling == "rank":
        return RankScaler(quantiles(values, np.linspace(0, 1, min(len(values), _KNOTS))))
    if scaling == "none":
        return LinearScaler(np.zeros(values.shape[1]), np.ones(values.shape[1]))
    center = column_means(values)
    spread = np.sqrt(column_means((values - center) ** 2))
    return LinearScaler(center, np.where(spread > 1e-12 * np.abs(center), spread, 1))


def natural_scaling(values: np.ndarray) -> Scaling:
    """`none` for columns that share a unit, as an extractor's do; ranks where a few would swamp the rest."""
    low, high = quantiles(values, np.array([0.05, 0.95])).T
    spreads = (high - low)[high > low]
    shared = len(spreads) > 0 and spreads.max() <= _SHARED_UNIT_RATIO * np.quantile(spreads, 0.1, method="lower")
    return "none" if shared else "rank"


def quantiles(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """[columns, levels], skipping NaN; zero for an empty column. numpy's nanquantile loops over columns in Python."""
    ordered = values.T.copy()
    ordered.sort(axis=1)
    position = np.maximum(np.isfinite(ordered).sum(axis=1, keepdims=True) - 1, 0) * levels
    below = np.take_along_axis(ordered, np.floor(position).astype(int), axis=1)
    above = np.take_along_axis(ordered, np.ceil(position).astype(int), axis=1)
    return np.nan_to_num(below + (above - below) * (position % 1))


def column_means(values: np.ndarray) -> np.ndarray:
    """Skipping NaN; zero for an empty column."""
    known = np.isfinite(values)
    return values.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)


def fill_missing(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, column_means(values))


def varying_columns(values: np.ndarray) -> np.ndarray:
    """Whether each column's values differ by more than round-off."""
    low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    return high - low > 1e-9 * np.maximum(np.abs(low), np.abs(high))
