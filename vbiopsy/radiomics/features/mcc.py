"""The maximal correlation coefficient of a co-occurrence matrix.

It is defined as the root of the second largest eigenvalue of Q(i, j) = Σ p(i, k) p(j, k) / (px(i) px(k)). Q is similar
to the square of the symmetric matrix p(i, j) / √(px(i) px(j)), so the second largest |eigenvalue| of that is the same.
"""

import numpy as np

from vbiopsy.radiomics.kernel import summing_kernel

_EPSILON = float(np.spacing(1))  # pyradiomics adds it to px(i) px(k), which shows in the rare levels of large regions
_BISECTIONS = 36


@summing_kernel
def maximal_correlation(pairs: np.ndarray, px: np.ndarray) -> float:
    present = np.flatnonzero(px)
    size, total = len(present), pairs.sum()
    matrix = np.empty((size, size))
    for a in range(size):
        for b in range(size):
            i, j = present[a], present[b]
            matrix[a, b] = pairs[i, j] / (total * np.sqrt(px[i] * px[j] + _EPSILON))
    return _second_largest_magnitude(*_tridiagonalize(matrix))


@summing_kernel
def _tridiagonalize(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Householder reflections, in place. Returns the diagonal, and the square of the entry to the left of it."""
    size = len(matrix)
    diagonal, left_squared = np.empty(size), np.zeros(size)
    u, q = np.empty(size), np.empty(size)
    for last in range(size - 1, -1, -1):
        norm_squared = 0.0
        for j in range(last):
            u[j] = matrix[last, j]
            norm_squared += u[j] ** 2
        diagonal[last], left_squared[last] = matrix[last, last], norm_squared
        if last < 2 or norm_squared < _EPSILON**2:
            continue
        norm = np.copysign(np.sqrt(norm_squared), u[last - 1])
        scale = 1 / (norm_squared + u[last - 1] * norm)
        u[last - 1] += norm
        along_u = 0.0
        for i in range(last):
            product = 0.0
            for j in range(last):
                product += matrix[i, j] * u[j]
            q[i] = product * scale
            along_u += q[i] * u[i]
        for i in range(last):
            q[i] -= along_u * scale / 2 * u[i]
        for i in range(last):
            ui, qi = u[i], q[i]
            for j in range(last):
                matrix[i, j] -= ui * q[j] + qi * u[j]
    return diagonal, left_squared


@summing_kernel
def _second_largest_magnitude(diagonal: np.ndarray, left_squared: np.ndarray) -> float:
    """Bisect on x, counting the eigenvalues outside ±x by the signs of Sturm's sequences."""
    low, high = 0.0, 1.0
    for _ in range(_BISECTIONS):
        x = (low + high) / 2
        outside, upper, lower = 0, 1.0, 1.0
        for n in range(len(diagonal)):
            upper = (x - diagonal[n] - left_squared[n] / upper) or _EPSILON
            lower = (x + diagonal[n] - left_squared[n] / lower) or _EPSILON
            outside += (upper < 0) + (lower < 0)
        low, high = (x, high) if outside >= 2 else (low, x)
    return low
