"""Maximum likelihood by Newton's method, which notices coefficients that run to infinity."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

MAX_STEPS = 60
MAX_HALVINGS = 20
CONVERGED_GAIN = 1e-9
# Once the likelihood is flat, a finite coefficient of a unit-scale column moves by about 1e-5, an infinite one by 0.1+.
RUNAWAY_STEP = 1e-2


class NoConvergence(ArithmeticError):
    """The likelihood has no maximum that can be found."""


class Slope(NamedTuple):
    log_likelihood: float
    gradient: np.ndarray
    information: np.ndarray


class Likelihood(Protocol):
    """A model of one outcome. Designs are [patients, coefficients], with columns of about unit scale."""

    def slope(self, design: np.ndarray, beta: np.ndarray) -> Slope: ...


@dataclass(frozen=True)
class Fit:
    design: np.ndarray
    beta: np.ndarray
    log_likelihood: float
    covariance: np.ndarray
    infinite: np.ndarray
    """Coefficients whose column separates the outcome. The others have their limiting values, and stay valid."""


def maximize(model: Likelihood, design: np.ndarray, start: np.ndarray) -> Fit:
    with np.errstate(all="ignore"):
        beta, here = start, model.slope(design, start)
        for _ in range(MAX_STEPS):
            step = _inverse(here.information) @ here.gradient
            if step @ here.gradient < CONVERGED_GAIN:
                top = model.slope(design, beta + step)
                infinite = np.abs(step) > RUNAWAY_STEP
                return Fit(design, beta + step, top.log_likelihood, _inverse(top.information), infinite)
            beta, here = _climb(model, design, beta, step, here.log_likelihood)
    raise NoConvergence


def _climb(
    model: Likelihood, design: np.ndarray, beta: np.ndarray, step: np.ndarray, floor: float
) -> tuple[np.ndarray, Slope]:
    for _ in range(MAX_HALVINGS):
        there = model.slope(design, beta + step)
        if floor - CONVERGED_GAIN <= there.log_likelihood < np.inf and np.isfinite(there.information).all():
            return beta + step, there
        step = step / 2
    raise NoConvergence


def _inverse(information: np.ndarray) -> np.ndarray:
    try:
        root = np.linalg.inv(np.linalg.cholesky(information))
    except np.linalg.LinAlgError as error:
        raise NoConvergence from error
    if not np.isfinite(root).all():
        raise NoConvergence
    return root.T @ root
