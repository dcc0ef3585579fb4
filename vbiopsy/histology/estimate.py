"""A tumor's mean vector from a sample of tiles, by the regression estimator of survey sampling.

Color and texture are known for every tile, and explain much of how their features vary. So the sample is weighted to
have the color and texture of the whole, which takes that part out of its error.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vbiopsy.histology.spread import spread_order

LEAST_TILES = 256
"""Of tumor. Fewer would tell too little about their own error, and could miss a small part of another kind."""
GROWTH = 1.1
_RIDGE = 1.0
"""Keeps the weights tame where two measures are nearly one, or where one does not vary in the sample."""

Tumor = tuple[NDArray[np.intp], NDArray[np.float32]]
"""The positions that gave a tile of tumor, and those tiles' features."""


@dataclass(frozen=True)
class Estimate:
    taken: NDArray[np.intp]
    """The positions that were looked at, in rising order."""
    tumor: NDArray[np.intp]
    """Those of them that gave a tile of tumor."""
    features: NDArray[np.float32]
    weights: NDArray[np.float64]
    """How many of the slide's tiles each of those stands for."""
    error: float
    """The root of the expected squared distance to the mean of all the tumor's tiles."""


def sample_until_settled(
    looks: NDArray[np.float32],
    embed: Callable[[NDArray[np.intp]], Tumor],
    tolerance: Callable[[], float],
    random: np.random.Generator,
) -> Estimate | None:
    """`looks` has a row for each tile, in their order along a path. None if it takes all of them."""
    order = spread_order(len(looks), random)
    found: list[Tumor] = []
    done, wanted = 0, LEAST_TILES
    while wanted < len(order):
        found.append(embed(order[done:wanted]))
        done, wanted = wanted, round(wanted * GROWTH)
        tumor = np.concatenate([positions for positions, _ in found])
        if len(tumor) < LEAST_TILES:
            continue
        rows = np.argsort(tumor)
        features = np.concatenate([features for _, features in found])
        estimate = estimate_mean(looks, np.sort(order[:done]), tumor[rows], features[rows])
        if estimate.error <= tolerance():
            return estimate
    return None


def estimate_mean(
    looks: NDArray[np.float32], taken: NDArray[np.intp], tumor: NDArray[np.intp], features: NDArray[np.float32]
) -> Estimate:
    is_tumor = np.isin(taken, tumor)
    known = _standardized(looks)
    if not is_tumor.all():
        # Only the tumor's looks bear on its mean, so a tile's looks count as far as they are those of tumor.
        slopes = _regression(known[taken]) @ is_tumor
        likeness = np.clip(is_tumor.mean() + (known - known[taken].mean(axis=0)) @ slopes, 0, 1)
        known = _standardized(np.column_stack([likeness, likeness[:, None] * known]))
    sampled = known[taken]
    count, measures = sampled.shape
    regression = _regression(sampled)
    shares = 1 / count - sampled.mean(axis=0) @ regression
    weights = len(looks) * shares[is_tumor]

    deviations = np.zeros((count, features.shape[1]))
    deviations[is_tumor] = (features - weights @ features / weights.sum()) / is_tumor.mean()
    residuals = deviations - sampled @ (regression @ deviations)
    # Neighbors on the path are compared, since what differs between regions is evened out by the spread.
    variance = np.square(np.diff(residuals, axis=0)).sum(axis=1).mean() / 2
    fitting = (count + measures) / (count - measures)
    error = np.sqrt(variance * fitting * (1 / count - 1 / len(looks)))
    return Estimate(taken, tumor, features, weights, float(error))


def _standardized(values: NDArray) -> NDArray[np.float64]:
    centered = values - values.mean(axis=0, dtype=np.float64)
    deviation = centered.std(axis=0)
    return centered / np.where(deviation > 0, deviation, 1)


def _regression(inputs: NDArray[np.float64]) -> NDArray[np.float64]:
    """[measures, tiles]. Times any values of these tiles, it gives the slopes of those values on the inputs."""
    centered = inputs - inputs.mean(axis=0)
    return np.linalg.solve(centered.T @ centered + _RIDGE * np.eye(inputs.shape[1]), centered.T)
