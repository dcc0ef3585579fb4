"""Simulated patients whose hidden traits drive their MRI, their histology and their survival."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import stats

from vbiopsy.mri.study import Study
from vbiopsy.simulate.mri import TumorTraits, simulate_study

TRAITS = ("growth", "vascularity")
TRAITS_FILE = "traits.csv"
SIZE_FROM_GROWTH = 0.4
"""Their correlation. It is low, so that the MRI tells more than the tumor's size does."""
TRAIT_NOISE = 0.3  # neither the MRI nor the tissue shows a trait exactly
LOG_HAZARDS = np.array([0.9, 0.5])
MEAN_SURVIVAL_MONTHS = 70
FOLLOW_UP_MONTHS = (48, 120)


@dataclass(frozen=True)
class SimulatedPatient:
    traits: np.ndarray
    study: Study
    mask: sitk.Image
    months: float
    died: bool


def simulate_patient(
    rng: np.random.Generator, *, tiny: bool = False, traits: np.ndarray | None = None
) -> SimulatedPatient:
    """`traits` are standard normal, and by default random."""
    drawn = rng.standard_normal(len(TRAITS))
    growth, vascularity = traits = drawn if traits is None else traits
    size = rng.normal(SIZE_FROM_GROWTH * growth, np.sqrt(1 - SIZE_FROM_GROWTH**2))
    spiculation, heterogeneity = rng.normal(growth, TRAIT_NOISE, 2)
    enhancement, rim = rng.normal(vascularity, TRAIT_NOISE, 2)
    tumor = TumorTraits(size, enhancement, heterogeneity, rim, spiculation)
    study, mask = simulate_study(rng, tumor, tiny=tiny)
    death = rng.exponential(MEAN_SURVIVAL_MONTHS / np.exp(traits @ LOG_HAZARDS))
    last_visit = rng.uniform(*FOLLOW_UP_MONTHS)
    return SimulatedPatient(traits, study, mask, min(death, last_visit), bool(death <= last_visit))


def places_of(rows: np.ndarray) -> np.ndarray:
    """[rows, traits]: where each row lies along the main components of all, as standard normal ranks."""
    centered = rows - rows.mean(axis=0)
    axes = np.linalg.svd(centered, full_matrices=False)[2][: len(TRAITS)]
    axes *= np.sign(axes.sum(axis=1, keepdims=True))  # the sign of a component differs between libraries
    return stats.norm.ppf(stats.rankdata(centered @ axes.T, axis=0) / (len(rows) + 1))
