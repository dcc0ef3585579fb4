"""Average precision, with an interval that counts patients."""

import numpy as np
from statsmodels.stats.proportion import proportion_confint

from vbiopsy.stats.bootstrap import Estimate, patient_weights
from vbiopsy.stats.classification import UNDEFINED, row_codes


def average_precision(
    scores: np.ndarray, positive: np.ndarray, groups: np.ndarray | None = None, seed: int = 0
) -> Estimate:
    """The interval is a bootstrap's over `groups`, widened where needed to the binomial one of Boyd et al. 2013.

    A bootstrap alone is too narrow with few positives, and has no width at all if they all rank first.
    """
    positive = np.asarray(positive, bool)
    if positive.all() or not positive.any():
        return UNDEFINED
    codes = row_codes(groups, len(scores))
    order = np.argsort(scores)[::-1]
    codes, positive = codes[order], positive[order]
    ends = np.flatnonzero(np.append(np.diff(np.asarray(scores)[order]) != 0, True))
    values = []
    for weights in patient_weights(codes.max() + 1, seed):
        called, right = np.cumsum(weights[codes])[ends], np.cumsum(weights[codes] * positive)[ends]
        if right[-1]:
            values.append(np.diff(right, prepend=0) @ (right / np.maximum(called, 1e-300)) / right[-1])
    estimate = Estimate.of(np.minimum(values, 1))
    cases = len(set(codes[positive]))
    low, high = proportion_confint(estimate.value * cases, cases, method="wilson")
    return Estimate(estimate.value, min(estimate.low, float(low)), max(estimate.high, float(high)))
