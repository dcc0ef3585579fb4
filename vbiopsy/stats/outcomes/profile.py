"""The likelihood-ratio test of one coefficient, and the interval of the values that this test does not reject."""

import numpy as np
from scipy import stats

from vbiopsy.stats.outcomes.newton import MAX_STEPS, Fit, Likelihood, NoConvergence, Slope, maximize

DROP_95 = stats.chi2.ppf(0.95, 1) / 2
"""How far under its maximum the log likelihood is at either end of a 95% interval."""
SETTLED_DROP = 1e-3  # the step that is still taken from here squares the error


def likelihood_ratio_p(top: float, without: float) -> float:
    """From the log likelihoods with and without one coefficient."""
    return float(stats.chi2.sf(2 * (top - without), 1))


def profile_p(model: Likelihood, fit: Fit, position: int) -> float:
    """The p of the coefficient being 0."""
    others = np.delete(fit.design, position, axis=1)
    return likelihood_ratio_p(fit.log_likelihood, maximize(model, others, np.zeros(others.shape[1])).log_likelihood)


def profile_interval(model: Likelihood, fit: Fit, position: int) -> tuple[float, float]:
    wald_margin = np.sqrt(2 * DROP_95 * fit.covariance[position, position])
    return _limit(model, fit, position, -wald_margin), _limit(model, fit, position, wald_margin)


def _limit(model: Likelihood, fit: Fit, position: int, shift: float) -> float:
    """Newton's method on the profile likelihood, which is concave, so that it cannot cross to the other side."""
    for _ in range(MAX_STEPS):
        try:
            there = _profile(model, fit, position, shift)
        except NoConvergence:
            shift /= 2
            continue
        excess = there.log_likelihood - (fit.log_likelihood - DROP_95)
        shift -= excess / there.gradient[position]
        if abs(excess) < SETTLED_DROP:
            return float(fit.beta[position] + shift)
    raise NoConvergence


def _profile(model: Likelihood, fit: Fit, position: int, shift: float) -> Slope:
    """The likelihood with one coefficient moved by `shift`, and the others at their best."""
    following = np.where(fit.infinite, 0, fit.covariance[position] / fit.covariance[position, position])
    start = fit.beta + shift * following
    held = _Held(model, position, start[position])
    others = maximize(held, fit.design, np.delete(start, position)).beta
    with np.errstate(all="ignore"):
        there = model.slope(fit.design, held.whole(others))
    if not np.isfinite([there.log_likelihood, there.gradient[position]]).all():
        raise NoConvergence
    return there


class _Held:
    """A likelihood of all coefficients but one, which is held at a value."""

    def __init__(self, model: Likelihood, position: int, value: float) -> None:
        self._model = model
        self._position = position
        self._value = value

    def whole(self, others: np.ndarray) -> np.ndarray:
        return np.insert(others, self._position, self._value)

    def slope(self, design: np.ndarray, beta: np.ndarray) -> Slope:
        full = self._model.slope(design, self.whole(beta))
        free = np.arange(design.shape[1]) != self._position
        return Slope(full.log_likelihood, full.gradient[free], full.information[np.ix_(free, free)])
