"""Gradient descent on a feature vector, through the generator (Howard et al. 2024, equation 2).

The loss is the L1 between the prediction and its target, 0 or 1, so its gradient points along that of the log-odds.
Steps have a fixed length: no learning rate has to suit the model, and a sure prediction does not stall the walk.
"""

from itertools import product

import numpy as np

from vbiopsy.apps.explain.methods.drawing import feature_radius
from vbiopsy.apps.explain.methods.predictors import Predictor, gradients_of
from vbiopsy.core.errors import InputError

LONGEST_STEP_RADII = 0.03
_MOMENTUM = 0.5
_MOST_SETTLING_STEPS = 16
_SETTLED_SHARE = 0.02
"""Of an output's range over the grid."""
_LEAST_SINE = 0.05
"""Two gradients at a smaller angle are taken for one."""


class Stuck(InputError):
    """The gradients at one tile lead nowhere. Another tile may do."""


def descend(predictor: Predictor, start: np.ndarray, reach_radii: float, steps: int) -> np.ndarray:
    """[steps, d]: from the low end, through `start` in the middle, to the high end."""
    between, length = _pace(predictor, start, reach_radii, steps // 2)
    ends, heading = np.array([start, start], float), np.zeros((2, len(start)))
    path = [start.astype(float)]
    for _ in range(steps // 2):
        for _ in range(between):
            heading = unit_rows(predictor.gradients(start, ends)[1]) + _MOMENTUM * heading
            if not heading.any():
                raise Stuck(f"{predictor.name} does not change with this tile, so there is no way to go; try others")
            ends = ends + [[-length], [length]] * unit_rows(heading)
        path = [ends[0], *path, ends[1]]
    return np.array(path, np.float32)


def vary_separately(
    first: Predictor, second: Predictor, start: np.ndarray, reach_radii: float, side: int
) -> np.ndarray:
    """[side, side, d], with `start` in the middle. `first` rises from row to row, `second` from column to column.

    The middle row and column are walks that move one output and hold the other. Every vector is then steered
    to its row's level of the one and its column's level of the other.
    """
    middle, pair = side // 2, (first, second)
    between, length = _pace(first, start, reach_radii, middle)
    grid, levels = np.tile(start.astype(float), (side, side, 1)), np.empty((2, side))
    levels[:, middle], slopes = _linearize(pair, start, start)
    if not _unit_moves(slopes).any(axis=0).all():
        raise Stuck(f"{first.name} and {second.name} cannot be varied apart here: one is flat, or they are alike")

    for moved, line in enumerate([grid[:, middle], grid[middle]]):
        for sign in (-1, 1):
            vector, outputs, local = line[middle], levels[:, middle], slopes
            for cell in range(middle + sign, middle + sign * (middle + 1), sign):
                for _ in range(between):
                    back = _newton(local[[1 - moved]], (levels[:, middle] - outputs)[[1 - moved]], length)
                    vector = vector + sign * length * _unit_moves(local)[:, moved] + back
                    outputs, local = _linearize(pair, start, vector)
                line[cell], levels[moved, cell] = vector, outputs[moved]

    outward = sorted(range(side), key=lambda cell: abs(cell - middle))
    for row, column in list(product(outward, outward))[1:]:
        guess, goal = grid[row, column], np.array([levels[0, row], levels[1, column]])
        if middle not in (row, column):
            up, left = row - np.sign(row - middle), column - np.sign(column - middle)
            guess = grid[up, column] + grid[row, left] - grid[up, left]
        grid[row, column] = _settle(pair, start, guess, goal, np.ptp(levels, axis=1), length)
    return grid.astype(np.float32)


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.divide(vectors, lengths, out=np.zeros_like(vectors), where=lengths > 0)


def _pace(predictor: Predictor, start: np.ndarray, reach_radii: float, tiles: int) -> tuple[int, float]:
    """How many steps lie between two tiles of a strip, and their length."""
    between = int(np.ceil(reach_radii / tiles / LONGEST_STEP_RADII))
    return between, feature_radius(predictor.pack, start) * reach_radii / tiles / between


def _linearize(pair: tuple[Predictor, Predictor], start: np.ndarray, vector: np.ndarray) -> tuple[np.ndarray, ...]:
    """Both outputs [2], and their gradients [2, d]."""
    return tuple(map(np.concatenate, zip(*gradients_of(pair, start, vector[None]), strict=True)))


def _unit_moves(slopes: np.ndarray) -> np.ndarray:
    """[d, 2]: for each output, the steepest direction among those that leave the other as it is."""
    own, other = unit_rows(slopes), unit_rows(slopes)[::-1]
    apart = own - (own * other).sum(axis=1, keepdims=True) * other
    return np.where(np.linalg.norm(apart, axis=1) < _LEAST_SINE, 0, unit_rows(apart).T)


def _settle(
    pair: tuple[Predictor, Predictor],
    start: np.ndarray,
    vector: np.ndarray,
    goal: np.ndarray,
    ranges: np.ndarray,
    longest: float,
) -> np.ndarray:
    """Of a few Newton steps from `vector`, the one whose outputs are nearest to `goal`."""
    tried, ranges = [], np.where(ranges > 0, ranges, 1)
    for _ in range(_MOST_SETTLING_STEPS):
        outputs, slopes = _linearize(pair, start, vector)
        missing = (goal - outputs) / ranges
        tried.append((np.abs(missing).max(), vector))
        if np.abs(missing).max() < _SETTLED_SHARE:
            break
        vector = vector + _newton(slopes / ranges[:, None], missing, longest)
    return min(tried, key=lambda attempt: attempt[0])[1]


def _newton(slopes: np.ndarray, change: np.ndarray, longest: float) -> np.ndarray:
    """The step that comes nearest to this change of the outputs, to first order, among those up to `longest`."""
    gram = slopes @ slopes.T
    steps = (
        slopes.T @ np.linalg.solve(gram + damping * (gram.trace() or 1) * np.eye(len(gram)), change)
        for damping in np.geomspace(1e-6, 1e6, 80)
    )
    return next((step for step in steps if np.linalg.norm(step) <= longest), np.zeros(slopes.shape[1]))
