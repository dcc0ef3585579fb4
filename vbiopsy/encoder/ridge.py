"""Principal components, and ridge regression on them with its penalty chosen by exact leave-one-out."""

from dataclasses import dataclass

import numpy as np

_RELATIVE_PENALTIES = np.logspace(2, -6, 25)  # of the total sum of squares


@dataclass(frozen=True)
class Reduction:
    center: np.ndarray
    axes: np.ndarray
    """[columns, components], the strongest first."""

    def apply(self, inputs: np.ndarray) -> np.ndarray:
        return (inputs - self.center) @ self.axes


@dataclass(frozen=True)
class Ridge:
    weights: np.ndarray
    intercept: np.ndarray
    penalty: float
    left_out: np.ndarray
    """Each training row, as predicted from the others."""
    error: float
    """Mean absolute error of `left_out`."""

    def predict(self, components: np.ndarray) -> np.ndarray:
        return components @ self.weights + self.intercept


def fit_reduction(inputs: np.ndarray) -> tuple[Reduction, np.ndarray]:
    """All principal components, through the smaller of the two Gram matrices, and the rows' coordinates on them."""
    center = inputs.mean(axis=0, dtype=float).astype(inputs.dtype)
    centered = inputs - center
    wide = inputs.shape[1] > len(inputs)
    gram = (centered @ centered.T if wide else centered.T @ centered).astype(float)
    if wide:  # centering again in float64 makes the components exactly orthogonal to the intercept
        gram += gram.mean() - gram.mean(axis=0) - gram.mean(axis=1, keepdims=True)
    squares, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(squares > max(1e-6 * squares[-1], 1e-9))[::-1]
    lengths, vectors = np.sqrt(squares[kept]), vectors[:, kept]
    if wide:
        return Reduction(center, centered.T @ (vectors / lengths).astype(inputs.dtype)), vectors * lengths
    return Reduction(center, vectors.astype(inputs.dtype)), centered @ vectors


def fit_ridge(components: np.ndarray, targets: np.ndarray) -> Ridge:
    """One penalty for all targets, on the orthogonal, centered coordinates that `fit_reduction` gives."""
    intercept = targets.mean(axis=0)
    squares = (components**2).sum(axis=0)
    directions = components / np.sqrt(squares)
    projections = directions.T @ (targets - intercept)
    # Residuals and leverages are written as what no penalty fits, plus what this one gives up: no cancellation.
    unreachable = targets - intercept - directions @ projections
    slack = np.maximum(1 - 1 / len(targets) - (directions**2).sum(axis=1), 0)

    def left_out_errors(penalty: float) -> np.ndarray:
        given_up = directions * (penalty / (squares + penalty))
        return (unreachable + given_up @ projections) / (slack + (given_up * directions).sum(axis=1))[:, None]

    penalty = min(_RELATIVE_PENALTIES * squares.sum(), key=lambda penalty: np.abs(left_out_errors(penalty)).mean())
    errors = left_out_errors(penalty)
    weights = (np.sqrt(squares) / (squares + penalty))[:, None] * projections
    return Ridge(weights, intercept, float(penalty), targets - errors, float(np.abs(errors).mean()))
