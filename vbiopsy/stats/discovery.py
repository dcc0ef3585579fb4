"""Control of the false discovery rate."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


def q_values(p_values: ArrayLike) -> np.ndarray:
    """Benjamini and Hochberg's. A test that could not be made, whose p is NaN, does not count and gets NaN."""
    p = np.asarray(p_values, float)
    q, tested = np.full(p.shape, np.nan), ~np.isnan(p)
    if tested.any():
        q[tested] = stats.false_discovery_control(p[tested])
    return q
