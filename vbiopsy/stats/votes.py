"""Whether readers pick one of several shuffled images more often than chance would."""

from functools import reduce

import numpy as np


def preference_p(votes: np.ndarray, column: int) -> float:
    """The exact two-sided p for the total of one column of `votes`, [items, sources].

    Readers who see the same images agree for reasons of their own, so their votes are not independent. The items are:
    under the null hypothesis, each item's source could as well have been any other of its images.
    """
    chances = reduce(np.convolve, (np.bincount(item) / len(item) for item in votes))
    total = votes[:, column].sum()
    return float(min(1.0, 2 * min(chances[: total + 1].sum(), chances[total:].sum())))
