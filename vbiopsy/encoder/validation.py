"""Predicting paired patients with models that never saw them: by cross-validation, or as an external cohort."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from vbiopsy.core.progress import track
from vbiopsy.encoder.baselines import baseline_features, direct_scores
from vbiopsy.encoder.biopsies import Biopsies, take_biopsies
from vbiopsy.encoder.drawing import Drawing
from vbiopsy.encoder.fit import Encoder, fit_encoder, target_scaling
from vbiopsy.encoder.fold_result import FoldResult, HeldOut
from vbiopsy.encoder.folds import assign_folds
from vbiopsy.encoder.manifest import Choices
from vbiopsy.encoder.patients import Patients
from vbiopsy.encoder.scaling import Scaler, fit_scaler
from vbiopsy.encoder.settings import EncoderSettings, Scaling, ValidationSettings
from vbiopsy.encoder.uncertainty import fit_uncertainty


@dataclass(frozen=True)
class Validation:
    patients: Patients
    real_scores: np.ndarray
    folds: np.ndarray
    """[repeats, patients]"""
    repeats: tuple[HeldOut, ...]
    cross_validated: bool
    scaling: Scaling
    """The scale on which errors are measured."""
    biopsies: tuple[Biopsies, ...] = ()
    """One for each fold of the first repeat."""
    choices: dict[str, Choices] = field(default_factory=dict)
    encoders: dict[str, Encoder] = field(default_factory=dict)


def cross_validate(
    patients: Patients,
    settings: EncoderSettings,
    design: ValidationSettings,
    drawing: Drawing,
    seed: int,
    finished: Path | None = None,
) -> Validation:
    """Each fold's result is kept in the folder `finished`, and one that is there already is taken from it."""
    folds = assign_folds(patients, design, seed)
    real_scores = drawing.scores(patients.histology)
    # Errors need one unit over all folds. This decides only how they are measured; no fold's fit depends on it.
    scaling = target_scaling(patients.histology, settings, drawing.pack)
    parts: list[list[HeldOut]] = [[] for _ in folds]
    first: dict[str, FoldResult] = {}
    splits = [(repeat, int(fold)) for repeat, labels in enumerate(folds) for fold in np.unique(labels)]
    for repeat, fold in track(splits, "Cross-validating"):
        rows = folds[repeat] == fold
        place = finished and finished / f"{repeat}-{fold}"
        result = FoldResult.read(place, patients.names[rows]) if place else None
        if result is None:
            rng = np.random.default_rng([seed, repeat, fold])
            kept = drawing if repeat == 0 else replace(drawing, keep=None)
            result = _one_fold(patients, real_scores, rows, str(fold), settings, design, kept, scaling, rng)
            if place:
                result.write(place)
        parts[repeat].append(result.held_out)
        if repeat == 0:
            first[str(fold)] = result
    repeats = tuple(_join(part, labels) for part, labels in zip(parts, folds, strict=True))
    biopsies = tuple(result.biopsies for result in first.values())
    choices = {fold: result.choices for fold, result in first.items()}
    encoders = {fold: result.encoder for fold, result in first.items()}
    return Validation(patients, real_scores, folds, repeats, True, scaling, biopsies, choices, encoders)


def _one_fold(
    patients: Patients,
    real_scores: np.ndarray,
    rows: np.ndarray,
    fold: str,
    settings: EncoderSettings,
    design: ValidationSettings,
    drawing: Drawing,
    scaling: Scaling,
    rng: np.random.Generator,
) -> FoldResult:
    pack = drawing.pack
    training, test = patients.take(~rows), patients.take(rows)
    fit = fit_encoder(training, settings, pack, rng)
    uncertainty = fit_uncertainty(training, fit.left_out, drawing, design, rng)
    made = take_biopsies(test, fold, fit.encoder, uncertainty, drawing)

    features, scores = baseline_features(fit, training, test), {}
    if pack is not None:
        features["encoder_without_generator"] = fit.first_term_only.predict(test)
        if pack.score_names:
            scores["without_generator"] = drawing.scores(features["encoder_without_generator"])
            scores["direct"] = direct_scores(fit, real_scores[~rows], test)
    else:
        features["encoder_without_generator"], scores["direct"] = made.features, features["ridge"]
    measure = fit_scaler(training.histology, scaling)
    held_out = _held_out(test, real_scores[rows], made, fit.encoder, measure, drawing, features, scores)
    return FoldResult(held_out, made, fit.choices, fit.encoder)


def validate_externally(
    patients: Patients, made: Biopsies, encoder: Encoder, choices: Choices, drawing: Drawing
) -> Validation:
    """Compare a saved model's biopsies of `patients` with their histology."""
    real_scores, features = drawing.scores(patients.histology), {}
    if encoder.reduction is not None:
        ridge = encoder.network.linear_path(encoder.inputs(patients)) + encoder.target_mean
        features["ridge"] = encoder.target_scaler.inverse(ridge)
    scores = {} if drawing.pack is None else {"without_generator": made.vector_scores}
    held_out = _held_out(patients, real_scores, made, encoder, encoder.target_scaler, drawing, features, scores)
    folds = np.zeros((1, len(patients)), int)
    return Validation(patients, real_scores, folds, (held_out,), False, choices.target_scaling)


def _held_out(
    patients: Patients,
    real_scores: np.ndarray,
    made: Biopsies,
    encoder: Encoder,
    measure: Scaler,
    drawing: Drawing,
    baselines: Mapping[str, np.ndarray],
    other_scores: Mapping[str, np.ndarray],
) -> HeldOut:
    features = {"encoder": made.features, "constant": encoder.constant, **baselines}
    if drawing.pack is not None:
        features |= {"tile": made.redrawn, "constant_tile": drawing.redraw(encoder.constant)}
    return HeldOut(
        truth=measure.forward(patients.histology),
        features={name: np.broadcast_to(measure.forward(rows), made.features.shape) for name, rows in features.items()},
        scores={"virtual": made.scores, **other_scores},
        covered=(made.low <= real_scores) & (real_scores <= made.high),
    )


def _join(parts: Sequence[HeldOut], folds: np.ndarray) -> HeldOut:
    order = np.argsort(np.argsort(folds, kind="stable"))
    return HeldOut(
        truth=np.vstack([part.truth for part in parts])[order],
        features={name: np.vstack([part.features[name] for part in parts])[order] for name in parts[0].features},
        scores={name: np.vstack([part.scores[name] for part in parts])[order] for name in parts[0].scores},
        covered=np.vstack([part.covered for part in parts])[order],
    )
