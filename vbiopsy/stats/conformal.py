"""Limits that a new patient's value stays under with a stated probability, given held-out values like it."""

import numpy as np


def conformal_margin(errors: np.ndarray, coverage: float) -> np.ndarray:
    """For held-out errors [patients, columns], the half-width of each column's interval; infinite if too few."""
    known = np.isfinite(errors)
    ordered = np.sort(np.where(known, np.abs(errors), np.inf), axis=0)
    ordered = np.vstack([ordered, np.full(errors.shape[1], np.inf)])
    rank = np.ceil(np.round(coverage * (known.sum(axis=0) + 1), 9)).astype(int)
    return ordered[rank - 1, np.arange(errors.shape[1])]


def tail_limit(values: np.ndarray, rate: float) -> float:
    """The limit that a new value passes with a small probability, such as 1%, even from fewer than 1/rate values.

    It is the exact prediction bound for an exponential upper tail. The largest values are censored, so that a few
    gross outliers cannot raise it.
    """
    ordered = np.sort(values)[::-1]
    tail = max(min(len(ordered) // 3, 25), len(ordered) // 20)
    censored = max(1, tail // 8)
    excess = np.minimum(ordered[:tail], ordered[censored]) - ordered[tail]
    thinning = (tail + 1) / (len(ordered) + 1) / rate
    return float(ordered[tail] + excess.sum() * (thinning ** (1 / (tail - censored)) - 1))
