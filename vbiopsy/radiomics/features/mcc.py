"""The maximal correlation coefficient of a co-occurrence matrix.

It is defined as the root of the second largest eigenvalue of Q(i, j) = Σ p(i, k) p(j, k) / (px(i) px(k)). Q has the
eigenvalues of A², where A(i, j) = p(i, j) / √(px(i) px(j)) is symmetric. The largest is 1, with eigenvector √px; once
that is taken out of A, a dozen Lanczos steps find the next, several times faster than LAPACK finds them all.
"""

import numpy as np

from vbiopsy.radiomics.kernel import kernel

_EPSILON = float(np.spacing(1))
_SETTLED = 1e-13  # far below the accuracy wanted, since the estimate rests a while between two close eigenvalues
_STEPS_A_CHECK = 2
_GOLDEN_RATIO = (1 + 5**0.5) / 2
_MAX_LANCZOS_STEPS = 256


@kernel
def maximal_correlation(pairs: np.ndarray, px: np.ndarray) -> float:
    size, per_pair = len(px), 1 / pairs.sum()
    matrix = np.empty((size, size))
    for i in range(size):
        for j in range(size):
            # pyradiomics adds this epsilon, which shows in the rare levels of a large region.
            matrix[i, j] = (pairs[i, j] * per_pair - px[i] * px[j]) / np.sqrt(px[i] * px[j] + _EPSILON)
    return np.sqrt(_largest_eigenvalue_of_square(matrix))


@kernel
def _largest_eigenvalue_of_square(matrix: np.ndarray) -> float:
    """Lanczos: each step adds a row to a tridiagonal matrix, whose largest eigenvalue rises to the answer."""
    size = len(matrix)
    alpha, beta = np.empty(_MAX_LANCZOS_STEPS), np.empty(_MAX_LANCZOS_STEPS)
    previous, current, halfway, residual = np.zeros(size), np.zeros(size), np.empty(size), np.empty(size)
    for n in range(size):
        residual[n] = (n + 1) ** 2 * _GOLDEN_RATIO % 1  # a fixed start that shares no symmetry with any matrix
    estimate, beta[0] = 0.0, np.sqrt(np.dot(residual, residual))
    for step in range(_MAX_LANCZOS_STEPS - 1):
        for n in range(size):
            previous[n], current[n] = current[n], residual[n] / beta[step]
        np.dot(matrix, current, halfway)
        np.dot(matrix, halfway, residual)
        alpha[step] = np.dot(halfway, halfway)
        for n in range(size):
            residual[n] -= alpha[step] * current[n] + beta[step] * previous[n]
        beta[step + 1] = np.sqrt(np.dot(residual, residual))
        exhausted = beta[step + 1] <= _SETTLED * alpha[step]
        if exhausted or (step + 1) % _STEPS_A_CHECK == 0:
            earlier, estimate = estimate, _largest_root(alpha[: step + 1], beta)
            if exhausted or estimate - earlier <= _SETTLED * estimate:
                break
    return estimate


@kernel
def _largest_root(alpha: np.ndarray, beta: np.ndarray) -> float:
    """Of the tridiagonal matrix's characteristic polynomial, which is the product of the pivots: Newton from above."""
    x = 0.0
    for n in range(len(alpha)):
        x = max(x, alpha[n] + (beta[n] if n else 0.0) + beta[n + 1])  # Gershgorin's bound
    while True:
        pivot, slope, log_derivative = np.inf, 0.0, 0.0
        for n in range(len(alpha)):
            ratio = beta[n] / pivot
            pivot, slope = x - alpha[n] - beta[n] * ratio, 1 + slope * ratio**2
            if not pivot > 0:
                return x
            log_derivative += slope / pivot
        if 1 / log_derivative <= _EPSILON * x:
            return x
        x -= 1 / log_derivative
