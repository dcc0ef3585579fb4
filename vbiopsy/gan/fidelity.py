"""How well reconstructions keep the features of their sources, beside what needs no generator."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist, pdist

RETRIEVAL_CANDIDATES = 128


@dataclass(frozen=True)
class Fidelity:
    """The three errors are feature L1, as a share of that between unrelated tiles of the same set."""

    tiles: int
    reconstruction: float
    training_mean: float
    nearest_training_tile: float
    self_retrieval: float
    """Share of reconstructions that are nearest to their own source among 128, or among all if there are fewer."""
    pixel_correlation: float
    """Mean correlation between the brightness patterns of different reconstructions; a fixed layout raises it."""


def measure_fidelity(real: np.ndarray, redrawn: np.ndarray, training: np.ndarray, drawn: np.ndarray) -> Fidelity:
    """From the features of real tiles in random order, of their reconstructions `drawn`, and of training tiles."""
    unrelated = pdist(real, "cityblock").mean()
    size = min(RETRIEVAL_CANDIDATES, len(real))
    groups = np.arange(len(real) // size * size).reshape(-1, size)
    found = [cdist(redrawn[rows], real[rows], "cityblock").argmin(1) == np.arange(size) for rows in groups]
    brightness = drawn.mean(3).reshape(len(drawn), -1)
    return Fidelity(
        tiles=len(real),
        reconstruction=np.abs(redrawn - real).sum(1).mean() / unrelated,
        training_mean=np.abs(training.mean(0) - real).sum(1).mean() / unrelated,
        nearest_training_tile=cdist(real, training, "cityblock").min(1).mean() / unrelated,
        self_retrieval=float(np.mean(found)),
        pixel_correlation=1 - np.nanmean(pdist(brightness, "correlation")),
    )
