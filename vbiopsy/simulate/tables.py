"""Simulated feature tables with a known link, for checking the statistics without any images."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

_TRAITS = 6


@dataclass(frozen=True)
class Tables:
    radiomics: pd.DataFrame
    histology: pd.DataFrame


def simulate_tables(
    patients: int,
    columns: int,
    targets: int,
    link: Literal["linear", "nonlinear", "none"] = "linear",
    seed: int = 0,
) -> Tables:
    """Hidden traits drive skewed, redundant radiomics on scales far apart, and correlated histology features."""
    rng = np.random.default_rng(seed)
    traits = rng.normal(size=(patients, _TRAITS))
    readings = traits @ rng.normal(size=(_TRAITS, columns)) / np.sqrt(_TRAITS) + rng.normal(0, 0.5, (patients, columns))
    radiomics = np.exp(readings * rng.uniform(0.1, 1.2, columns)) * 10 ** rng.uniform(-3, 6, columns)

    a, b, c, d = traits.T[:4]
    causes = {
        "linear": traits[:, :4],
        "nonlinear": np.column_stack([a, 1.6 * np.abs(b), c * d, 1.4 * np.sin(2 * a)]),
        "none": rng.normal(size=(patients, 4)),
    }[link]
    causes = np.hstack([causes, rng.normal(0, 0.6, (patients, 4))])  # what no MRI shows
    histology = causes @ rng.normal(size=(8, targets)) + rng.normal(size=(patients, targets))
    names = pd.Index([f"P{number:04d}" for number in range(patients)], name="patient")
    return Tables(
        pd.DataFrame(radiomics, names, [f"radiomic_{number}" for number in range(columns)]),
        pd.DataFrame(0.02 * histology + rng.normal(0, 0.1, targets), names, [f"Feature_{n}" for n in range(targets)]),
    )
