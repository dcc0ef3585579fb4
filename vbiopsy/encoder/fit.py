"""Fitting an encoder, with everything before and after it, to one set of training patients."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from vbiopsy.encoder.hidden_layer import train_hidden_layer
from vbiopsy.encoder.manifest import Choices
from vbiopsy.encoder.network import Network, Trained
from vbiopsy.encoder.patients import Patients
from vbiopsy.encoder.preprocessing import Preprocessing, fit_preprocessing, usable_columns
from vbiopsy.encoder.ridge import Reduction, Ridge, clearly_lower, fit_reduction, fit_ridge
from vbiopsy.encoder.scaling import Scaler, fill_missing, fit_scaler, natural_scaling
from vbiopsy.encoder.settings import EncoderSettings, Scaling

if TYPE_CHECKING:
    from vbiopsy.packs.pack import Pack


@dataclass(frozen=True)
class Encoder:
    preprocessing: Preprocessing
    reduction: Reduction | None
    """The published recipe has none."""
    network: Network
    target_scaler: Scaler
    target_mean: np.ndarray
    """Of the training patients, on the fitted scale."""

    def inputs(self, patients: Patients) -> np.ndarray:
        return self.reduce(self.preprocessing.apply(patients))

    def reduce(self, scaled: np.ndarray) -> np.ndarray:
        return scaled if self.reduction is None else self.reduction.apply(scaled)

    def predict(self, patients: Patients) -> np.ndarray:
        """Histology features, in their own units. In float32, their rounding would depend on the batch."""
        return self.predict_scaled(self.preprocessing.apply(patients).astype(float))

    def predict_scaled(self, scaled: np.ndarray) -> np.ndarray:
        """From radiomics that are already preprocessed."""
        return self.target_scaler.inverse(self.network.predict(self.reduce(scaled)))

    @property
    def constant(self) -> np.ndarray:
        return self.target_scaler.inverse(self.target_mean[None])


@dataclass(frozen=True)
class LinearFit:
    """The start of the tuned recipe, and the baseline of both."""

    scaling: Scaling
    preprocessing: Preprocessing
    reduction: Reduction
    components: np.ndarray
    ridge: Ridge


@dataclass(frozen=True)
class Fit:
    encoder: Encoder
    first_term_only: Encoder
    linear: LinearFit
    targets: np.ndarray
    """The training histology on the fitted scale, with gaps filled."""
    left_out: np.ndarray
    """The training patients' features, each predicted by weights that were not fitted to that patient."""
    choices: Choices
    persons: np.ndarray
    """Of the training rows."""


def target_scaling(histology: np.ndarray, settings: EncoderSettings, pack: Pack | None) -> Scaling:
    if pack is not None:
        return "none"
    return natural_scaling(histology) if settings.target_scaling == "auto" else settings.target_scaling


def fit_encoder(training: Patients, settings: EncoderSettings, pack: Pack | None, rng: np.random.Generator) -> Fit:
    scaling = target_scaling(training.histology, settings, pack)
    scaler = fit_scaler(training.histology, scaling)
    targets = fill_missing(scaler.forward(training.histology))
    linear = _fit_linear(training, targets, settings)
    generator = pack if settings.generator_weight > 0 else None
    persons = training.persons

    if settings.recipe == "paper":
        from vbiopsy.encoder.paper_recipe import left_out_as_published, train_as_published  # loads torch

        inputs, seed, reduction = linear.preprocessing.apply(training), int(rng.integers(2**32)), None
        left_out = left_out_as_published(inputs, targets, persons, seed)
        first = final = Trained(train_as_published(inputs, targets, seed), left_out)
        if generator is not None:
            network = train_as_published(inputs, targets, seed, generator, settings.generator_weight)
            final = replace(first, network=network)
    else:
        reduction = linear.reduction
        first = final = train_hidden_layer(linear.components, targets, persons, linear.ridge, rng)
        if generator is not None and settings.generator_epochs:
            from vbiopsy.encoder.second_term import train_through_generator  # loads torch

            final = train_through_generator(first, linear.components, targets, persons, generator, settings, rng)

    encoder = Encoder(linear.preprocessing, reduction, final.network, scaler, linear.ridge.intercept)
    choices = Choices(
        patients=training.n_persons,
        features=len(linear.preprocessing.columns),
        input_scaling=linear.scaling,
        target_scaling=scaling,
        ridge_penalty=linear.ridge.penalty,
        hidden_layer_used=bool(first.network.output_weight.any()),
        second_term_used=final is not first,
    )
    first_term_only = replace(encoder, network=first.network)
    return Fit(encoder, first_term_only, linear, targets, scaler.inverse(final.left_out), choices, persons)


def _fit_linear(training: Patients, targets: np.ndarray, settings: EncoderSettings) -> LinearFit:
    columns = usable_columns(training, settings.min_stability)

    def with_scaling(scaling: Scaling) -> LinearFit:
        preprocessing, inputs = fit_preprocessing(training, columns, scaling, combat=settings.combat)
        reduction, components = fit_reduction(inputs)
        return LinearFit(
            scaling, preprocessing, reduction, components, fit_ridge(components, targets, training.persons)
        )

    if settings.input_scaling != "auto":
        return with_scaling(settings.input_scaling)
    # Ranks are safe from a new patient's outliers, so z-scores must win by more than noise.
    ranks, z_scores = with_scaling("rank"), with_scaling("standard")
    before, after = (np.abs(fit.ridge.left_out - targets).mean(axis=1) for fit in (ranks, z_scores))
    return z_scores if clearly_lower(after, before, training.persons) else ranks
