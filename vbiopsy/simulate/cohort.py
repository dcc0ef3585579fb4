"""Simulated patients whose hidden traits drive their MRI, their histology and their survival."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from safetensors.numpy import load_file
from scipy import stats

from vbiopsy.core.files import ASSETS
from vbiopsy.mri.study import Study
from vbiopsy.simulate.mri import TumorTraits, simulate_study

N_TRAITS = 2
TRAIT_NOISE = 0.3  # neither the MRI nor the tissue shows a trait exactly
NEAREST_SHARE = 0.1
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


def simulate_patient(rng: np.random.Generator, *, tiny: bool = False) -> SimulatedPatient:
    growth, vascularity = traits = rng.standard_normal(N_TRAITS)
    size, spiculation = rng.normal(growth, TRAIT_NOISE, 2)
    enhancement, heterogeneity, rim = rng.normal(vascularity, TRAIT_NOISE, 3)
    tumor = TumorTraits(size, enhancement, heterogeneity, rim, spiculation)
    study, mask = simulate_study(rng, tumor, tiny=tiny)
    death = rng.exponential(MEAN_SURVIVAL_MONTHS / np.exp(traits @ LOG_HAZARDS))
    last_visit = rng.uniform(*FOLLOW_UP_MONTHS)
    return SimulatedPatient(traits, study, mask, min(death, last_visit), bool(death <= last_visit))


class TileLibrary:
    """Tiles laid out by the main components of their features, so that traits can pick a look."""

    def __init__(self, features: np.ndarray) -> None:
        self.features = features
        centered = features - features.mean(axis=0)
        axes = np.linalg.svd(centered, full_matrices=False)[2][:N_TRAITS]
        axes *= np.sign(axes.sum(axis=1, keepdims=True))  # the sign of a component differs between libraries
        self._places = stats.norm.ppf(stats.rankdata(centered @ axes.T, axis=0) / (len(features) + 1))

    @classmethod
    def bundled(cls) -> "TileLibrary":
        """Feature vectors of the starter pack's breast training tiles."""
        return cls(load_file(ASSETS / "demo_vectors.safetensors")["features"].astype(np.float32))

    def pick(self, traits: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Row numbers of `count` tiles drawn from those nearest to the traits."""
        by_distance = np.argsort(np.linalg.norm(self._places - traits, axis=1))
        return rng.choice(by_distance[: max(count, round(NEAREST_SHARE * len(by_distance)))], count, replace=False)
