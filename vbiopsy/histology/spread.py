"""An order of places in which the first ones, however many, are spread evenly over all."""

import numpy as np
from numpy.typing import NDArray

_SHUFFLED = 4


def along_a_path(points: NDArray) -> NDArray[np.intp]:
    """Rows in an order that keeps near points together: one half along the longer side, then the other, and so on."""
    if len(points) <= 2:
        return np.arange(len(points))
    rows = np.argsort(points[:, np.ptp(points, axis=0).argmax()], kind="stable")
    halves = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    return np.concatenate([half[along_a_path(points[half])] for half in halves])


def spread_order(count: int, random: np.random.Generator) -> NDArray[np.intp]:
    """Positions on a path, from its two halves by turns. Chance at every halving keeps it from following a pattern."""
    if count <= _SHUFFLED:
        return random.permutation(count)
    order = np.empty(count, np.intp)
    first = (count + 1) // 2
    order[0::2] = spread_order(first, random)
    order[1::2] = spread_order(count - first, random) + first
    return order if random.random() < 0.5 else count - 1 - order
