"""The directions in which rows vary most. scikit-learn's are the same, but importing it takes most of a second."""

import numpy as np
from scipy import linalg

_SPARE_DIRECTIONS = 10
_POWER_STEPS = 2


def main_axes(values: np.ndarray, count: int) -> np.ndarray:
    """[count, columns]: the first right singular vectors of floats, approximated as by Halko et al. (2011)."""
    is_wide = values.shape[0] < values.shape[1]
    tall = values.T if is_wide else values
    probes = np.random.RandomState(0).normal(size=(tall.shape[1], count + _SPARE_DIRECTIONS)).astype(values.dtype)
    for _ in range(_POWER_STEPS):
        probes = tall.T @ (tall @ probes)
    basis = linalg.qr(tall @ probes, mode="economic", check_finite=False)[0]
    left, _, right = linalg.svd(basis.T @ tall, full_matrices=False)
    left = basis @ left
    scores, axes = (right, left.T) if is_wide else (left.T, right)
    # An axis could point either way: toward the row that lies furthest along it.
    furthest = np.take_along_axis(scores, np.abs(scores).argmax(axis=1, keepdims=True), axis=1)
    return (np.sign(furthest) * axes)[:count]
