"""Cox and logistic regression under an elastic net, by proximal Newton steps on the few columns that matter."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from vbiopsy.stats.outcomes.cox import Cox
from vbiopsy.stats.outcomes.logistic import Logistic
from vbiopsy.stats.outcomes.newton import CONVERGED_GAIN, MAX_HALVINGS, MAX_STEPS

JOINING_AT_ONCE = 10


def fit_penalized(
    model: Cox | Logistic,
    design: np.ndarray,
    start: np.ndarray,
    l1: np.ndarray,
    l2: np.ndarray,
    tolerance: float = CONVERGED_GAIN,
) -> np.ndarray:
    """The coefficients that maximize log likelihood − Σ l1·|β| − Σ l2·β²/2. Every l2 must be above 0."""
    beta = start.copy()
    for _ in range(MAX_STEPS):
        used = _working_set(model, design, beta, l1)
        beta[used], gain = _step(model, design[:, used], beta[used], l1[used], l2[used], tolerance)
        if gain < tolerance:
            break
    return beta


def _working_set(model: Cox | Logistic, design: np.ndarray, beta: np.ndarray, l1: np.ndarray) -> np.ndarray:
    """The columns in the model, and those outside whose gradient most exceeds their penalty."""
    used = (beta != 0) | (l1 == 0)
    if not used.all():
        excess = np.abs(model.excess_events(design[:, used] @ beta[used]) @ design) - l1
        wanting = np.flatnonzero(~used & (excess > 0))
        used[wanting[np.argsort(-excess[wanting])[:JOINING_AT_ONCE]]] = True
    return used


def _step(
    model: Cox | Logistic, design: np.ndarray, beta: np.ndarray, l1: np.ndarray, l2: np.ndarray, tolerance: float
) -> tuple[np.ndarray, float]:
    """Better coefficients, and about twice what a whole step gains."""

    def penalty(coefficients: np.ndarray) -> float:
        return float(l1 @ np.abs(coefficients) + l2 @ coefficients**2 / 2)

    slope = model.slope(design, beta)
    step = _minimize_quadratic(slope.information, slope.gradient + slope.information @ beta, l1, l2) - beta
    gain = float(step @ slope.information @ step + l2 @ step**2)
    if gain < tolerance:
        return beta + step, gain
    floor = slope.log_likelihood - penalty(beta)
    for _ in range(MAX_HALVINGS):
        with np.errstate(all="ignore"):
            if floor <= model.log_likelihood(design @ (beta + step)) - penalty(beta + step) < np.inf:
                return beta + step, gain
        step /= 2
    return beta, 0.0


def _minimize_quadratic(curvature: np.ndarray, pull: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> np.ndarray:
    """The minimum of β·curvature·β/2 − pull·β with the penalties.

    Split into the positive and negative parts of β, it is a non-negative least-squares problem, which is solved exactly
    even where columns are nearly the same.
    """
    if not l1.any():
        return np.linalg.solve(curvature + np.diag(l2), pull)
    signed = np.vstack([np.eye(len(pull)), -np.eye(len(pull))])
    root = np.linalg.cholesky(signed @ curvature @ signed.T + np.diag(np.abs(signed) @ l2))
    target = solve_triangular(root, signed @ pull - np.abs(signed) @ l1, lower=True, check_finite=False)
    return nnls(root.T, target, maxiter=100 * len(target))[0] @ signed
