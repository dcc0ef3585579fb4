"""Control of the false discovery rate."""

import numpy as np
from numpy.typing import ArrayLike


def q_values(p_values: ArrayLike) -> np.ndarray:
    """Benjamini and Hochberg's. A test that could not be made, whose p is NaN, does not count and gets NaN."""
    p = np.asarray(p_values, float)
    tested = np.count_nonzero(~np.isnan(p))
    largest_first = np.argsort(p, axis=None)[:tested][::-1]  # NaN is sorted last
    q = np.full(p.shape, np.nan)
    q.flat[largest_first] = np.minimum.accumulate(p.flat[largest_first] * (tested / np.arange(tested, 0, -1)))
    return q
