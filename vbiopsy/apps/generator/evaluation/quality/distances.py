"""How far the distribution of drawn tiles is from that of real ones, in some network's features.

The Fréchet distance is far above zero for two small samples of one distribution, and a reconstruction is no
independent sample: it follows its source. So the tiles are halved at random, and one real half is compared with the
reconstructions of the other. The same comparison with the other real half is the floor.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from vbiopsy.core.errors import InputError

HALVINGS = 10
LEAST_TILES = 8


@dataclass(frozen=True)
class Distance:
    """Means over the halvings, and their standard deviations."""

    name: str
    tiles_a_side: int
    redrawn: float
    redrawn_sd: float
    floor: float
    floor_sd: float


def measure_distances(real: np.ndarray, redrawn: np.ndarray, seed: int = 0) -> tuple[Distance, Distance]:
    """KID and FID, from the features [n, d] of real tiles and of their reconstructions, in the same order."""
    if len(real) != len(redrawn) or len(real) < LEAST_TILES:
        raise InputError(
            f"there are {len(real)} real tiles and {len(redrawn)} drawn; give as many of each, at least {LEAST_TILES}"
        )
    random = np.random.default_rng(seed)
    half = len(real) // 2
    halves = [random.permutation(len(real))[: 2 * half].reshape(2, half) for _ in range(HALVINGS)]
    distances = []
    for name, measure in ("KID", kernel_distance), ("FID", frechet_distance):
        values = np.array([[measure(real[one], side[other]) for side in (redrawn, real)] for one, other in halves])
        drawn, floor = values.mean(0).tolist()
        drawn_sd, floor_sd = values.std(0, ddof=1).tolist()
        distances.append(Distance(name, half, drawn, drawn_sd, floor, floor_sd))
    return distances[0], distances[1]


def kernel_distance(first: np.ndarray, second: np.ndarray) -> float:
    """The unbiased squared MMD of two independent samples, with the cubic kernel of Bińkowski et al. 2018."""

    def kernel(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return (a.astype(float) @ b.T / a.shape[1] + 1) ** 3

    within = [kernel(each, each)[~np.eye(len(each), dtype=bool)].mean() for each in (first, second)]
    return float(sum(within) - 2 * kernel(first, second).mean())


def frechet_distance(first: np.ndarray, second: np.ndarray) -> float:
    """Between Gaussians with the samples' means and covariances. It is exact with fewer rows than features too."""
    a, b = (_covariance_root(each.astype(float)) for each in (first, second))
    shift = first.mean(0, dtype=float) - second.mean(0, dtype=float)
    return float(shift @ shift + (a**2).sum() + (b**2).sum() - 2 * linalg.svdvals(a @ b.T).sum())


def _covariance_root(sample: np.ndarray) -> np.ndarray:
    """R such that RᵀR is the covariance."""
    centered = (sample - sample.mean(0)) / np.sqrt(len(sample) - 1)
    return np.asarray(np.linalg.qr(centered, mode="r")) if len(sample) > sample.shape[1] else centered
