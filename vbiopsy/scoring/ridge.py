"""Linear scorers, for a few hundred patients or fewer: there a network has too little to learn its attention from."""

from collections.abc import Sequence

import numpy as np
import torch

from vbiopsy.scoring.labels import Labels
from vbiopsy.scoring.stack import Stack
from vbiopsy.scoring.targets import Network, Target

MOST_COMPONENTS = 128
CLIPPED_SHARE = 0.025
"""Of the numbers at each end, so that one extreme patient does not steer a score."""


def fit_ridge(bags: Sequence[np.ndarray], labels: Labels, penalty: float) -> Stack:
    """Ridge from each bag's standardized mean, with `penalty` times the number of features.

    The penalty is not tuned: for signals this weak, leave-one-out chooses it worse than one fixed value does.
    """
    means = np.stack([np.mean(bag, axis=0, dtype=np.float64) for bag in bags])
    center, spread = means.mean(axis=0), means.std(axis=0)
    spread = np.maximum(spread, 0.1 * spread.mean() or 1.0)
    standardized = (means - center) / spread
    axes = np.linalg.svd(standardized, full_matrices=False)[2][:MOST_COMPONENTS] / np.sqrt(means.shape[1])
    components = standardized @ axes.T

    wanted = np.hstack([_wanted(*pair) for pair in zip(labels.targets, labels.values.T, strict=True)])
    slopes, intercepts = np.zeros((wanted.shape[1], len(axes))), np.zeros(wanted.shape[1])
    patterns, pattern_of = np.unique(np.isfinite(wanted), axis=1, return_inverse=True)
    for number, rows in enumerate(patterns.T):
        if rows.any():
            columns = pattern_of.ravel() == number
            slopes[columns], intercepts[columns] = _solve(components[rows], wanted[rows][:, columns], penalty)
    return linear_network(labels.targets, axes / spread, center, slopes, intercepts)


def _wanted(target: Target, values: np.ndarray) -> np.ndarray:
    """[bags, outputs]. For classes it is Fisher's working response: one Newton step from the prevalences' logits."""
    known = values[np.isfinite(values)]
    if not target.classes:
        limits = np.quantile(known, [CLIPPED_SHARE, 1 - CLIPPED_SHARE]) if len(known) else (0, 0)
        return (values.clip(*limits) if limits[0] < limits[1] else values)[:, None]
    numbers = np.arange(target.outputs)
    prevalence = ((known[:, None] == numbers).sum(axis=0) + 0.5) / (len(known) + target.outputs / 2)
    response = np.log(prevalence) + (values[:, None] == numbers) / prevalence - 1
    return np.where(np.isfinite(values)[:, None], response, np.nan)


def _solve(inputs: np.ndarray, wanted: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
    centered = inputs - inputs.mean(axis=0)
    slopes = np.linalg.solve(centered.T @ centered + penalty * np.eye(inputs.shape[1]), centered.T @ wanted)
    return slopes.T, wanted.mean(axis=0) - inputs.mean(axis=0) @ slopes


def linear_network(
    targets: tuple[Target, ...], axes: np.ndarray, center: np.ndarray, slopes: np.ndarray, intercepts: np.ndarray
) -> Stack:
    """relu(x) - relu(-x) is x, so this attention-MIL network is linear. Its tiles all weigh the same."""
    encoder = np.vstack([axes, -axes])
    weights = {
        "encoder.weight": encoder,
        "encoder.bias": -encoder @ center,
        "attention_hidden.weight": np.zeros((1, len(encoder))),
        "attention_hidden.bias": np.zeros(1),
        "attention.weight": np.zeros((len(slopes), 1)),
        "attention.bias": np.zeros(len(slopes)),
        "head.weight": np.hstack([slopes, -slopes]),
        "head.bias": intercepts,
    }
    tensors = {key: torch.tensor(value[None], dtype=torch.float32) for key, value in weights.items()}
    return Stack((Network(targets=targets),), tensors)
