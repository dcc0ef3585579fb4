"""Directions in a feature space, and their file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import torch
from pydantic import model_validator

from vbiopsy.apps.explain.methods.drawing import feature_radius
from vbiopsy.apps.explain.methods.predictors import Predictor, pack_predictor
from vbiopsy.core.errors import InputError
from vbiopsy.core.settings import Document, Settings
from vbiopsy.core.space import FeatureSpace
from vbiopsy.packs.pack import Pack

DIRECTIONS_FILE = "directions.json"
RIDGE_PENALTY = 0.03
"""On the mean log loss, for vectors whose mean squared distance from their center is 1."""
_SCORE_STEP_RADII = 0.15


@dataclass(frozen=True, eq=False)
class Direction:
    name: str
    step: np.ndarray
    """[d]: one unit. For a fitted direction, a standard deviation of the vectors that it was fitted to."""
    meaning: str = ""
    logistic: tuple[float, float] | None = None
    """Of a fitted direction: its regression's log-odds are `features @ step` times the first, plus the second."""

    def predictor(self, pack: Pack) -> Predictor:
        """The regression behind a fitted direction."""
        if self.logistic is None:
            raise InputError(f"the direction {self.name} has no regression of its own; name a model that scores it")
        gain, offset = self.logistic
        weights = torch.tensor(self.step * gain, device=pack.device)
        return Predictor(self.name, pack, "features", lambda features: features @ weights + offset, probability=True)

    def walk(self, start: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """[positions, d]"""
        return start + np.multiply.outer(positions, self.step).astype(np.float32)


def fit_direction(name: str, features: np.ndarray, positive: np.ndarray, meaning: str = "") -> Direction:
    """Along the coefficients of a logistic regression, toward the rows that are `positive`."""
    from sklearn.linear_model import LogisticRegression

    from vbiopsy.stats.logistic import fit_penalized

    if len(np.unique(positive)) < 2:
        raise InputError(f"{name}: all {len(positive)} rows are on one side; a direction needs both")
    centered = features - features.mean(axis=0, dtype=float)
    # One scale for all features: standardizing each would send the walk where the vectors hardly vary.
    radius = np.sqrt(np.square(centered).sum(axis=1).mean()) or 1.0
    regression = LogisticRegression(class_weight="balanced", tol=1e-6)
    coefficients = fit_penalized(regression, centered / radius, positive, RIDGE_PENALTY * len(features)).coef_[0]
    if not coefficients.any():
        raise InputError(f"{name}: the two sides have the same mean features; check the labels")
    step, weights = one_deviation(coefficients, features), coefficients / radius
    offset = regression.intercept_[0] - weights @ features.mean(axis=0, dtype=float)
    return Direction(name, step, meaning, (float(np.linalg.norm(weights) / np.linalg.norm(step)), float(offset)))


def one_deviation(vector: np.ndarray, features: np.ndarray) -> np.ndarray:
    """`vector`, as long as the standard deviation of `features` along it."""
    unit = vector / np.linalg.norm(vector)
    return (unit * (features @ unit).std()).astype(np.float32)


def score_direction(pack: Pack, score: str, vectors: np.ndarray) -> Direction:
    """The mean gradient of a pack's score at `vectors` [n, d], for a slider from -3 to 3. It draws nothing."""
    predictor = pack_predictor(pack, score)
    features = torch.tensor(vectors, dtype=torch.float32, device=pack.device, requires_grad=True)
    with torch.enable_grad():
        gradient = torch.autograd.grad(predictor.function(features).sum(), features)[0].sum(dim=0)
    step = torch.nn.functional.normalize(gradient, dim=0).cpu().numpy()
    length = _SCORE_STEP_RADII * feature_radius(pack, np.mean(vectors, axis=0))
    return Direction(predictor.name, step * length, pack.score_meanings[predictor.name])


class _Stored(Settings):
    name: str
    meaning: str
    logistic: tuple[float, float] | None = None
    step: tuple[float, ...]


class _DirectionsFile(Document):
    FORMAT: ClassVar[str] = "vbiopsy directions"

    space: FeatureSpace
    directions: tuple[_Stored, ...]

    @model_validator(mode="after")
    def _fit_their_space(self) -> Self:
        if {len(direction.step) for direction in self.directions} != {self.space.feature_dim}:
            raise ValueError(f"it must hold directions of {self.space.feature_dim} numbers each")
        if len({direction.name for direction in self.directions}) < len(self.directions):
            raise ValueError("two directions have one name")
        return self


def save_directions(directions: Sequence[Direction], space: FeatureSpace, path: Path) -> None:
    stored = tuple(_Stored(**vars(one) | {"step": one.step.tolist()}) for one in directions)
    _DirectionsFile(space=space, directions=stored).write(path)


def load_directions(path: Path | str, space: FeatureSpace) -> tuple[Direction, ...]:
    """From a file, or the folder that holds directions.json. Those of another feature space are refused."""
    file = Path(path, DIRECTIONS_FILE) if Path(path).is_dir() else Path(path)
    stored = _DirectionsFile.read(file)
    space.require_same(stored.space, ours="the pack", theirs=str(file))
    return tuple(
        Direction(one.name, np.array(one.step, np.float32), one.meaning, one.logistic) for one in stored.directions
    )
