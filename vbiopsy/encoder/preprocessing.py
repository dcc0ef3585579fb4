"""From raw radiomics to the encoder's inputs: choose columns, scale, fill gaps, remove site effects."""

from dataclasses import dataclass

import numpy as np

from vbiopsy.core.errors import InputError
from vbiopsy.encoder.patients import Patients
from vbiopsy.encoder.scaling import Scaler, fit_scaler, varying_columns
from vbiopsy.encoder.settings import Scaling
from vbiopsy.stats.combat import Combat, fit_combat
from vbiopsy.stats.stability import icc

MAX_DEVIATIONS = 5.0


@dataclass(frozen=True)
class Preprocessing:
    columns: np.ndarray
    """Positions of the radiomics that are used."""
    scaler: Scaler
    combat: Combat

    def apply(self, patients: Patients) -> np.ndarray:
        return self.scale(patients.radiomics[:, self.columns], patients.sites)

    def scale(self, values: np.ndarray, sites: np.ndarray) -> np.ndarray:
        """For values of the used columns alone."""
        return self.combat.apply(_scaled(values, self.scaler), sites)

    def of_columns(self, used: list[int]) -> "Preprocessing":
        """The same for a few of the used columns, by their positions among those."""
        combat = Combat(self.combat.sites, self.combat.gain[:, used], self.combat.offset[:, used])
        return Preprocessing(self.columns[used], self.scaler.of_columns(used), combat)


def usable_columns(training: Patients, min_stability: float | None) -> np.ndarray:
    usable = varying_columns(training.radiomics) & (np.isfinite(training.radiomics).mean(axis=0) >= 0.5)
    if not usable.any():
        raise InputError(
            f"each of the {len(usable)} radiomic features is constant, or missing in most of {len(training)} "
            "training patients; check the images, masks or table"
        )
    if min_stability is not None:
        repeats = np.concatenate([training.radiomics[None], training.perturbed.swapaxes(0, 1)])
        stability = np.where(usable, np.nan_to_num(icc(repeats)), 0)
        usable = stability >= min_stability
        if not usable.any():
            raise InputError(
                f"no radiomic feature reaches an ICC of {min_stability} under changes of the mask (the best is "
                f"{stability.max():.2f}); lower encoder.min_stability"
            )
    return np.flatnonzero(usable)


def fit_preprocessing(
    training: Patients, columns: np.ndarray, scaling: Scaling, *, combat: bool
) -> tuple[Preprocessing, np.ndarray]:
    """The preprocessing, and the training rows after it."""
    values = training.radiomics[:, columns]
    scaler = fit_scaler(values, scaling)
    scaled = _scaled(values, scaler)
    harmonizer = fit_combat(scaled, training.sites if combat else np.full(len(training), ""))
    return Preprocessing(columns, scaler, harmonizer), harmonizer.apply(scaled, training.sites)


def _scaled(values: np.ndarray, scaler: Scaler) -> np.ndarray:
    scaled = scaler.forward(values).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS).astype(np.float32)
    scaled[np.isnan(scaled)] = 0  # the training median or mean
    return scaled
