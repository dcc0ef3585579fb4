"""Splitting patients into folds."""

import numpy as np

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.encoder.patients import Patients, fingerprints
from vbiopsy.encoder.settings import ValidationSettings

MIN_PATIENTS = 20
MAX_PATIENTS = 10_000
MIN_TRAINING_PATIENTS = 10
MIN_FOLD_PATIENTS = 3


def check_cohort_size(patients: int, settings: ValidationSettings) -> None:
    if patients < MIN_PATIENTS:
        raise InputError(
            f"{patients} patients have both MRI and histology, and cross-validation needs at least {MIN_PATIENTS}; "
            "add paired patients, or apply a saved model with `vbiopsy run --model`"
        )
    if patients > MAX_PATIENTS:
        raise InputError(f"{patients:,} paired patients are over the limit of {MAX_PATIENTS:,}; use a sample of them")
    if settings.design == "folds" and patients < MIN_FOLD_PATIENTS * settings.folds:
        raise InputError(
            f"{settings.folds} folds of {patients} patients leave under {MIN_FOLD_PATIENTS} in a fold, and agreement "
            f"is measured within folds; set validation.folds to at most {patients // MIN_FOLD_PATIENTS}"
        )


def first_copies(patients: Patients) -> np.ndarray:
    """For each row, the first row with the very same radiomics and histology: one patient under two names."""
    _, first, copy_of = np.unique(
        fingerprints(np.hstack([patients.radiomics, patients.histology])), return_index=True, return_inverse=True
    )
    return first[copy_of]


def assign_folds(patients: Patients, settings: ValidationSettings, seed: int) -> np.ndarray:
    """[repeats, patients]: each patient's fold, counted from 1. Copies of a patient share a fold."""
    check_cohort_size(len(patients), settings)
    original = first_copies(patients)
    if settings.design == "leave-one-site-out":
        folds = _by_site(patients)[None]
    else:
        distinct = np.unique(original)
        folds = np.zeros((settings.repeats, len(patients)), int)
        for repeat in range(settings.repeats):
            order = np.random.default_rng([seed, repeat]).permutation(distinct)
            order = order[np.argsort(patients.strata[order], kind="stable")]
            folds[repeat, order] = np.arange(len(order)) % settings.folds + 1
    folds = folds[:, original]
    if (training := len(patients) - np.bincount(folds[0]).max()) < MIN_TRAINING_PATIENTS:
        raise InputError(
            f"holding out the largest fold leaves {training} patients to train on, and {MIN_TRAINING_PATIENTS} are "
            "needed; use random folds (validation.design: folds), and list each patient once"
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
