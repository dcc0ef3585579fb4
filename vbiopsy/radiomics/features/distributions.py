"""What several classes ask of a discrete distribution."""

import numpy as np

EPSILON = float(np.spacing(1))


def entropy(p: np.ndarray) -> np.ndarray:
    """In bits, along the last axis."""
    return -np.vecdot(p, np.log2(p + EPSILON))


def variance(p: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Of the values `x` under each row of probabilities `p`."""
    return np.vecdot(p, (x - (p @ x)[:, None]) ** 2)


def mean_over_directions(features: dict[str, np.ndarray]) -> dict[str, float]:
    """NaN for a region so scattered that it has no direction."""
    table = np.array(list(features.values()))
    means = table.mean(axis=1) if table.size else np.full(len(table), np.nan)
    return dict(zip(features, means.tolist(), strict=True))
