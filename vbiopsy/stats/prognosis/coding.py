"""From covariates and scores to centered columns without gaps. Every constant comes from the training patients."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, model_validator

from vbiopsy.core.settings import Settings
from vbiopsy.stats.outcomes.coding import category_key
from vbiopsy.stats.outcomes.sample import ROUNDING
from vbiopsy.stats.prognosis.patients import is_numeric

CLIPPED_SHARE = 0.01
FEWEST_FOR_A_LEVEL = 5
FEWEST_FOR_A_SOURCE = 5
# A larger score is some program's way to write infinity, and its square would overflow.
_LARGEST = 1e100


class Number(Settings):
    """A covariate of numbers. A gap counts as the median."""

    name: str
    median: float
    scale: PositiveFloat

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        known = column.dropna().to_numpy(float) if column.count() else np.zeros(1)
        return cls(name=str(column.name), median=np.median(known), scale=known.std() if np.ptp(known) else 1)

    @property
    def terms(self) -> list[str]:
        return [self.name]

    def columns(self, column: pd.Series) -> np.ndarray:
        return np.nan_to_num((column.to_numpy(float)[:, None] - self.median) / self.scale)


class Category(Settings):
    """A covariate of categories, each against the first. A gap, or a level that was rare, counts as their average."""

    name: str
    shares: dict[str, float]
    """Of each level, the most common first."""

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        counts = column.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        counts = counts[counts >= FEWEST_FOR_A_LEVEL]
        return cls(name=str(column.name), shares=(counts / counts.sum()).to_dict())

    @property
    def terms(self) -> list[str]:
        levels = list(self.shares)
        return [f"{self.name}: {level} against {levels[0]}" for level in levels[1:]]

    def codes(self, column: pd.Series) -> np.ndarray:
        """Each cell's place among the levels, or -1."""
        places = {category_key(level): place for place, level in enumerate(self.shares)}
        codes, cells = pd.factorize(column)
        return np.array([*(places.get(category_key(cell), -1) for cell in cells), -1])[codes]

    def columns(self, column: pd.Series) -> np.ndarray:
        codes = self.codes(column)[:, None]
        centered = (codes == np.arange(len(self.shares))) - np.array(list(self.shares.values()))
        return np.where(codes < 0, 0, centered)[:, 1:]


def fit_covariate(column: pd.Series) -> Number | Category:
    return Number.fit(column) if is_numeric(column) else Category.fit(column)


class ScoreCoding(Settings):
    """Scores are clipped, since radiomic features have wild outliers, and standardized. A gap counts as the mean."""

    names: tuple[str, ...]
    """Those that vary."""
    low: tuple[float, ...]
    high: tuple[float, ...]
    mean: tuple[float, ...]
    scale: tuple[PositiveFloat, ...]
    source_means: dict[int, tuple[float, ...]] = Field(default={}, exclude=True)
    """Each fold of a study has its own model, which has its own offset. Other cohorts have other folds."""

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        if {len(self.low), len(self.high), len(self.mean), len(self.scale)} != {len(self.names)}:
            raise ValueError("the scores and their constants differ in number")
        return self

    @classmethod
    def fit(cls, scores: pd.DataFrame, sources: np.ndarray | None) -> Self:
        values = _finite(scores)
        low, high = _limits(values)
        values = values.clip(low, high)
        mean = _known_mean(values, np.zeros(len(low)))
        source_means = {}
        if sources is not None:
            codes, sizes = np.unique(sources, return_counts=True)
            source_means = {
                int(c): _known_mean(values[sources == c], mean) for c in codes[sizes >= FEWEST_FOR_A_SOURCE]
            }
        deviations = values - _centers(mean, source_means, sources)
        scale = np.sqrt(_known_mean(deviations**2, np.zeros(len(low))))
        varies = scale > ROUNDING * np.maximum(np.abs(low), np.abs(high))
        return cls(
            names=scores.columns[varies].tolist(),
            low=low[varies].tolist(),
            high=high[varies].tolist(),
            mean=mean[varies].tolist(),
            scale=scale[varies].tolist(),
            source_means={code: means[varies].tolist() for code, means in source_means.items()},
        )

    def columns(self, scores: pd.DataFrame, sources: np.ndarray | None) -> np.ndarray:
        values = _finite(scores[list(self.names)]).clip(np.array(self.low), np.array(self.high))
        means = {code: np.array(means) for code, means in self.source_means.items()}
        return np.nan_to_num((values - _centers(np.array(self.mean), means, sources)) / np.array(self.scale))

    def share_out_of_range(self, scores: pd.DataFrame) -> pd.Series:
        """For each score, the share of these patients whose value is clipped or missing."""
        values = scores[list(self.names)]
        return 1 - ((values >= self.low) & (values <= self.high)).mean()


def _finite(scores: pd.DataFrame) -> np.ndarray:
    values = scores.to_numpy(float)
    return np.where(np.abs(values) < _LARGEST, values, np.nan)


def _limits(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """np.nanquantile takes the columns one at a time, which is ten times slower."""
    ordered = np.sort(values, axis=0)
    known = np.isfinite(values).sum(0)
    clipped = np.where(known > 2, np.ceil(CLIPPED_SHARE * known), 0).astype(int)
    columns = np.arange(values.shape[1])
    return ordered[clipped, columns], ordered[known - 1 - clipped, columns]


def _known_mean(values: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    known = ~np.isnan(values)
    return np.divide(values.sum(0, where=known), known.sum(0), out=otherwise.copy(), where=known.any(0))


def _centers(mean: np.ndarray, source_means: dict[int, np.ndarray], sources: np.ndarray | None) -> np.ndarray:
    return mean if sources is None else np.array([source_means.get(code, mean) for code in sources])
