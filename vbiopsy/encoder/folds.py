"""Splitting patients into folds."""

import numpy as np

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.encoder.patients import Patients
from vbiopsy.encoder.settings import ValidationSettings
from vbiopsy.stats.folds import dealt_folds, first_rows, group_codes

MIN_PATIENTS = 20
MAX_PATIENTS = 10_000
MIN_TRAINING_PATIENTS = 10
MIN_FOLD_PATIENTS = 3


def _check_cohort_size(paired: Patients, settings: ValidationSettings) -> None:
    patients = paired.n_persons
    if patients < MIN_PATIENTS:
        linked = f" (in {len(paired)} rows, some of which share a `person`, a file or their values)"
        have = "1 patient has" if patients == 1 else f"{patients} patients have"
        raise InputError(
            f"{have} both MRI and histology{linked if len(paired) > patients else ''}, "
            f"and cross-validation needs at least {MIN_PATIENTS}; "
            "add paired patients, or apply a saved model with `vbiopsy run --model`"
        )
    if len(paired) > MAX_PATIENTS:
        raise InputError(f"{len(paired):,} paired rows are over the limit of {MAX_PATIENTS:,}; use a sample of them")
    if settings.design == "folds" and patients < MIN_FOLD_PATIENTS * settings.folds:
        raise InputError(
            f"{settings.folds} folds of {patients} patients leave under {MIN_FOLD_PATIENTS} in a fold, and agreement "
            f"is measured within folds; set validation.folds to at most {patients // MIN_FOLD_PATIENTS}"
        )


def assign_folds(patients: Patients, settings: ValidationSettings, seed: int) -> np.ndarray:
    """[repeats, patients]: each patient's fold, counted from 1. A person's rows share their first one's."""
    _check_cohort_size(patients, settings)
    first = first_rows(patients.persons)
    if settings.design == "leave-one-site-out":
        folds = _by_site(patients.take(first))[None, group_codes(patients.persons)]
    else:
        generators = [np.random.default_rng([seed, repeat]) for repeat in range(settings.repeats)]
        folds = (
            np.array([dealt_folds(patients.persons, patients.strata, settings.folds, rng) for rng in generators]) + 1
        )
    training = len(first) - np.bincount(folds[0, first]).max()
    if training < MIN_TRAINING_PATIENTS:
        raise InputError(
            f"holding out the largest fold leaves {training} patients to train on, and {MIN_TRAINING_PATIENTS} are "
            "needed; use random folds (validation.design: folds)"
        )
    return folds


def _by_site(patients: Patients) -> np.ndarray:
    if (unknown := patients.sites == "").any():
        raise InputError(
            f"leave-one-site-out needs every paired patient's site, and {some_of(patients.names[unknown])} have none; "
            "fill in the `site` column"
        )
    sites, folds = np.unique(patients.sites, return_inverse=True)
    if len(sites) < 2:
        raise InputError(f"leave-one-site-out needs two sites, and all patients are from {sites[0]}; use random folds")
    if len(patients) < 2 * len(sites):
        raise InputError(
            f"{len(patients)} patients come from {len(sites)} sites, too few in each to measure agreement within "
            "sites; check the `site` column, or use random folds"
        )
    return folds + 1
