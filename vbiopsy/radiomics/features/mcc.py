"""The maximal correlation coefficient of a co-occurrence matrix.

It is defined as the root of the second largest eigenvalue of Q(i, j) = Σ p(i, k) p(j, k) / (px(i) px(k)). Q has the
eigenvalues of A², where A(i, j) = p(i, j) / √(px(i) px(j)) is symmetric. The largest is 1, with eigenvector √px; once
that is taken out of A, a dozen Lanczos steps find the next, several times faster than LAPACK finds them all.
"""

import numpy as np

from vbiopsy.core.kernel import kernel, subroutine

_EPSILON = float(np.spacing(1))
_SETTLED = 1e-13  # far below the accuracy wanted, since the estimate rests a while between two close eigenvalues
_STEPS_A_CHECK = 2
_GOLDEN_RATIO = (1 + 5**0.5) / 2
_MAX_LANCZOS_STEPS = 256
_ROWS_A_PASS = 8
_SERIES_FROM = 1e7 * _EPSILON  # from here on, the series below is right to 4e-15


@kernel
def maximal_correlations(pairs: np.ndarray, px: np.ndarray, found: np.ndarray) -> None:
    """Of each `pairs[direction]`, whose distribution of levels is `px[direction]`."""
    for direction in range(len(found)):
        found[direction] = _maximal_correlation(pairs[direction], px[direction])


@subroutine
def _maximal_correlation(pairs: np.ndarray, px: np.ndarray) -> float:
    size, total, rows, rarest = len(px), 0, 0, 1.0
    occurring, per_root = np.empty(size, np.uint32), np.zeros(size)
    for i in range(size):
        if px[i] > 0:  # a level that does not occur has a row of zeros, which is left out
            occurring[rows], per_root[i], rarest = i, 1 / np.sqrt(px[i]), min(rarest, px[i])
            rows += 1
            for j in range(size):
                total += pairs[i, j]
    matrix = np.zeros((rows + -rows % _ROWS_A_PASS, size + -size % _ROWS_A_PASS))  # filled up to whole passes
    per_pair = 1 / total
    for row in range(rows):
        i = occurring[row]
        counts, p, own, target = pairs[i], px[i], per_root[i], matrix[row]
        # pyradiomics adds an epsilon under the root, which shows in the rare levels of a large region.
        if p * rarest < _SERIES_FROM:
            for j in range(size):
                target[j] = (counts[j] * per_pair - p * px[j]) / np.sqrt(p * px[j] + _EPSILON)
        else:  # the same without a root or a division
            for j in range(size):
                scale = own * per_root[j]
                target[j] = (counts[j] * per_pair - p * px[j]) * scale * (1 - _EPSILON / 2 * scale**2)
    return np.sqrt(_largest_eigenvalue_of_square(matrix, occurring[:rows]))


@subroutine
def _largest_eigenvalue_of_square(matrix: np.ndarray, occurring: np.ndarray) -> float:
    """Lanczos: each step adds a row to a tridiagonal matrix, whose largest eigenvalue rises to the answer."""
    size = matrix.shape[1]
    alpha, beta = np.empty(_MAX_LANCZOS_STEPS), np.empty(_MAX_LANCZOS_STEPS)
    vectors = np.zeros((5, size))
    previous, current, halfway, residual, scratch = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4]
    for n in occurring:
        spread = (n + 1) ** 2 * _GOLDEN_RATIO
        residual[n] = spread - np.floor(spread)  # a fixed start that shares no symmetry with any matrix
    beta[0] = np.sqrt(_sum_squares(residual))
    estimate, rise = 0.0, 1.0
    for step in range(_MAX_LANCZOS_STEPS - 1):
        scale = 1 / beta[step]
        for n in range(size):
            previous[n], current[n] = current[n], residual[n] * scale
        _multiply(matrix, occurring, current, scratch, halfway)
        _multiply(matrix, occurring, halfway, scratch, residual)
        alpha[step] = along = _sum_squares(halfway)
        back = beta[step]
        for n in range(size):
            residual[n] -= along * current[n] + back * previous[n]
        beta[step + 1] = np.sqrt(_sum_squares(residual))
        exhausted = beta[step + 1] <= _SETTLED * alpha[step]
        if exhausted or (step + 1) % _STEPS_A_CHECK == 0:
            rise = _largest_root(alpha[: step + 1], beta, estimate, rise) - estimate
            estimate += rise
            if exhausted or rise <= _SETTLED * estimate:
                break
    return estimate


@subroutine
def _multiply(matrix: np.ndarray, occurring: np.ndarray, x: np.ndarray, w: np.ndarray, product: np.ndarray) -> None:
    """The whole matrix is symmetric, so the product is the sum of its rows, weighted by `w`. BLAS is slower here."""
    for row in range(len(occurring)):
        w[row] = x[occurring[row]]
    for j in range(len(product)):
        product[j] = 0
    for i in range(0, len(matrix), _ROWS_A_PASS):
        weights = w[i], w[i + 1], w[i + 2], w[i + 3], w[i + 4], w[i + 5], w[i + 6], w[i + 7]
        for j in range(len(product)):
            total = product[j]
            for k in range(_ROWS_A_PASS):
                total += weights[k] * matrix[np.uint64(i + k), j]
            product[j] = total


@subroutine
def _sum_squares(x: np.ndarray) -> float:
    """Of a vector of even length."""
    even = odd = 0.0  # two sums, since each addition waits for the one before
    for n in range(len(x) // 2):
        even += x[2 * n] ** 2
        odd += x[2 * n + 1] ** 2
    return even + odd


@subroutine
def _largest_root(alpha: np.ndarray, beta: np.ndarray, below: float, margin: float) -> float:
    """Of the tridiagonal matrix's characteristic polynomial, by Newton from above. It is at least `below`."""
    step = _newton_step(alpha, beta, below + margin)
    while step == 0:
        margin *= 8
        step = _newton_step(alpha, beta, below + margin)
    x = below + margin - step
    while step > _EPSILON * x:
        step = _newton_step(alpha, beta, x)
        x -= step
    return max(x, below)


@subroutine
def _newton_step(alpha: np.ndarray, beta: np.ndarray, x: float) -> float:
    """The polynomial is the product of the pivots. 0 unless x lies above every root."""
    per_pivot = slope = log_derivative = 0.0
    for n in range(len(alpha)):
        pivot, slope = x - alpha[n] - beta[n] ** 2 * per_pivot, 1 + slope * (beta[n] * per_pivot) ** 2
        if pivot <= 0:
            return 0.0
        per_pivot = 1 / pivot
        log_derivative += slope * per_pivot
    return 1 / log_derivative
