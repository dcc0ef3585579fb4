"""A patient's predicted feature vector, as a function of their radiomics."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vbiopsy.core.errors import InputError
from vbiopsy.encoder.fit import Encoder
from vbiopsy.encoder.network import LEAK
from vbiopsy.inputs.names import position_of

LEAST_COHORT = 10
"""With fewer patients, nothing is said about which features go together."""
_USUAL_LIMIT = 0.9 * np.sqrt(3)
"""On the encoder's scale: the 5th and 95th percentiles of ranks, or 1.56 standard deviations."""


@dataclass(frozen=True, eq=False)
class Predicting:
    """One encoder, with the radiomics of the cohort around it."""

    fold: str
    encoder: Encoder
    names: tuple[str, ...]
    """The radiomic features that the encoder uses."""
    cohort: np.ndarray
    """[patients, names], in their own units."""

    def column(self, feature: str) -> int:
        return position_of(feature, self.names, "radiomic features that the model uses")

    def usual_values(self, feature: str, count: int) -> np.ndarray:
        """From low to high among the training patients, evenly spaced on the encoder's scale."""
        levels = np.linspace(-_USUAL_LIMIT, _USUAL_LIMIT, count)[:, None]
        return self.encoder.preprocessing.scaler.of_columns([self.column(feature)]).inverse(levels)[:, 0]

    @property
    def knows_correlations(self) -> bool:
        return len(self.cohort) >= LEAST_COHORT

    def slopes(self, column: int) -> np.ndarray:
        """How far each scaled feature moves, across the cohort, when this one moves by 1."""
        own = self._centered[:, column]
        slopes = own @ self._centered / max(own @ own, 1e-6)
        slopes[column] = 1
        return slopes

    def pull_back(self, before: np.ndarray, after: np.ndarray, gradients: np.ndarray) -> np.ndarray:
        """Gradients [d, k] at the feature vector -> [names, k] at the scaled radiomics, as means over a segment.

        Each hidden unit counts with its mean slope between `before` and `after`, so no change is lost at a kink.
        """
        network, reduction = self.encoder.network, self.encoder.reduction
        inputs = self.encoder.reduce(np.array([before, after], float))
        first, last = inputs[:, : len(network.hidden_weight)] @ network.hidden_weight + network.hidden_bias
        size = np.abs(first) + np.abs(last)
        active = np.divide(first.clip(0) + last.clip(0), size, out=np.zeros_like(size), where=size > 0)
        hidden = (LEAK + (1 - LEAK) * active)[:, None] * (network.output_weight @ gradients)
        pulled = np.zeros((inputs.shape[1], gradients.shape[1]))
        pulled[: len(network.linear)] += network.linear @ gradients
        pulled[: len(network.hidden_weight)] += network.hidden_weight @ hidden
        return pulled if reduction is None else reduction.axes @ pulled

    @cached_property
    def by_influence(self) -> tuple[str, ...]:
        """The features, led by those that move the predicted vector furthest, with the others following if known."""
        if self.knows_correlations:
            predicted = self.encoder.predict_scaled(self._centered)
            shifts = self._centered.T @ (predicted - predicted.mean(axis=0))
            shifts /= np.maximum(np.linalg.norm(self._centered, axis=0), 1e-3)[:, None]
        else:
            typical = np.zeros(len(self.names), np.float32)
            shifts = self.pull_back(typical, typical, np.eye(len(self.encoder.target_mean)))
        return tuple(self.names[column] for column in np.argsort(-np.linalg.norm(shifts, axis=1), kind="stable"))

    @cached_property
    def _centered(self) -> np.ndarray:
        scaled = self.encoder.preprocessing.scale(self.cohort, np.full(len(self.cohort), ""))
        return scaled - scaled.mean(axis=0)


@dataclass(frozen=True, eq=False)
class VirtualPatient:
    name: str
    model: Predicting
    """The one that predicted this patient."""
    radiomics: np.ndarray
    """The values of `model.names`; NaN where missing."""
    site: str
    features: np.ndarray
    """[d], as in features.csv."""

    @cached_property
    def scaled(self) -> np.ndarray:
        return self.model.encoder.preprocessing.scale(self.radiomics[None], np.array([self.site]))[0]

    def value(self, feature: str) -> float:
        return float(self.radiomics[self.model.column(feature)])

    def features_with(self, values: Mapping[str, float], *, follow: bool = False) -> np.ndarray:
        """The feature vector [d], had these radiomics had these values.

        One feature among thousands moves it very little. With `follow`, the others move as they do with it across the
        cohort, which is nearer to a tumor that could exist.
        """
        if follow and not self.model.knows_correlations:
            raise InputError(f"{len(self.model.cohort)} patients cannot show which radiomics go together; use more")
        if not np.isfinite(list(values.values())).all():
            raise InputError(f"radiomics must be numbers, got {dict(values)}")
        columns = [self.model.column(feature) for feature in values]
        preprocessing = self.model.encoder.preprocessing.of_columns(columns)
        wanted = preprocessing.scale(np.array([list(values.values())], float), np.array([self.site]))[0]
        scaled = self.scaled.copy()
        if follow:
            for column, shift in zip(columns, wanted - self.scaled[columns], strict=True):
                scaled += shift * self.model.slopes(column)
        scaled[columns] = wanted
        return self.features_at(scaled[None])[0]

    def features_at(self, scaled: np.ndarray) -> np.ndarray:
        """For rows of radiomics on the encoder's scale. The patient's own row gives `features`, to the last digit."""
        predict = self.model.encoder.predict_scaled
        shifts = np.where((scaled == self.scaled).all(axis=1)[:, None], 0, predict(scaled) - self._predicted)
        return (self.features + shifts).astype(np.float32)

    @cached_property
    def _predicted(self) -> np.ndarray:
        return self.model.encoder.predict_scaled(self.scaled[None])


def find_patient(name: str, model: Predicting, radiomics: np.ndarray, features: np.ndarray) -> VirtualPatient:
    """The patient, if this model and these radiomics give the stored prediction. That also tells the ComBat site."""
    sites = ("", *model.encoder.preprocessing.combat.sites)
    scaled = model.encoder.preprocessing.scale(np.tile(radiomics, (len(sites), 1)), np.array(sites))
    errors = np.linalg.norm(model.encoder.predict_scaled(scaled) - features, axis=1)
    allowed = 1e-3 * np.linalg.norm(features - model.encoder.constant) + 1e-5 * np.linalg.norm(features)
    if not errors.min() <= allowed:
        raise InputError(
            "the model and the radiomics do not give the stored features; give those of this study, with --model and "
            "--radiomics"
        )
    return VirtualPatient(name, model, radiomics, sites[errors.argmin()], features.astype(np.float32))
