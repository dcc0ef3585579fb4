"""How well scores, and the calls made from them, separate two classes. A score at or above a threshold is a call.

`groups` names each row's patient where rows are tiles: the intervals then count patients' worth of evidence, not tiles.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from vbiopsy.core.errors import InputError
from vbiopsy.stats.bootstrap import Estimate

UNDEFINED = Estimate(np.nan, np.nan, np.nan)
LEAST_GROUPS_FOR_A_DIFFERENCE = 6
"""Five groups all lean one way by chance more than 5% of the time."""


@dataclass(frozen=True)
class Accuracy:
    """Each share has a 95% Wilson interval, and is NaN where its denominator is empty."""

    true_positives: int
    false_positives: int
    true_negatives: int
    false_negatives: int
    sensitivity: Estimate
    specificity: Estimate
    ppv: Estimate
    npv: Estimate


def youden_threshold(scores: np.ndarray, positive: np.ndarray) -> float:
    """The threshold with the highest sensitivity + specificity, halfway between two scores. Give it training data."""
    thresholds, sensitivity, false_rate = _operating_points(scores, positive)
    youden = sensitivity - false_rate
    best = np.flatnonzero(np.isclose(youden, youden.max(), rtol=0, atol=1e-12))
    return float(thresholds[best[len(best) // 2]])


def sensitivity_threshold(scores: np.ndarray, positive: np.ndarray, least: float) -> float:
    """The highest threshold whose sensitivity is at least `least`, as for a test that is to rule out."""
    thresholds, sensitivity, _ = _operating_points(scores, positive)
    return float(thresholds[np.argmax(sensitivity >= least - 1e-12)])


def accuracy_of_calls(called: np.ndarray, positive: np.ndarray, groups: np.ndarray | None = None) -> Accuracy:
    called, positive = np.asarray(called, bool), np.asarray(positive, bool)
    codes, right = row_codes(groups, len(called)), called == positive
    counts = (called & right, called & ~right, ~called & right, ~called & ~right)
    true_positives, false_positives, true_negatives, false_negatives = (int(rows.sum()) for rows in counts)
    shares = (share(right[rows], codes[rows]) for rows in (positive, ~positive, called, ~called))
    return Accuracy(true_positives, false_positives, true_negatives, false_negatives, *shares)


def share(hits: np.ndarray, groups: np.ndarray | None = None) -> Estimate:
    """The share of true values."""
    if not len(hits):
        return UNDEFINED
    codes, value = row_codes(groups, len(hits)), float(np.mean(hits))
    variance = (np.bincount(codes, hits - value) ** 2).sum() / len(hits) ** 2
    return wilson(value, variance, least=codes.max() + 1, most=len(hits))


def auroc(
    scores: np.ndarray, positive: np.ndarray, groups: np.ndarray | None = None, folds: np.ndarray | None = None
) -> Estimate:
    """The AUROC, with DeLong's variance summed over groups as Obuchowski does.

    With `folds`, only rows scored by one model are compared: two models' scores are not on one scale, and each leans
    toward its training set's prevalence, which runs against its test set's. Folds also train on one another, which
    doubles the variance where there is little signal, so it is doubled.
    """
    positive, codes = np.asarray(positive, bool), row_codes(groups, len(scores))
    value, influence, pairs = _auroc_influence(scores, positive, folds)
    if not pairs:
        return UNDEFINED
    with_class, without = (len(np.unique(codes[side])) for side in (positive, ~positive))
    if with_class + without == codes.max() + 1:  # The class is the patient's, so more tiles give no more pairs.
        pairs = min(pairs, with_class * without)
    return wilson(value, _variance(influence, codes, folds), least=min(with_class, without), most=pairs)


def auroc_difference(
    scores: np.ndarray,
    reference: np.ndarray,
    positive: np.ndarray,
    groups: np.ndarray | None = None,
    folds: np.ndarray | None = None,
) -> Estimate:
    """The AUROC of `scores` less that of `reference`, paired on the same rows."""
    positive, codes = np.asarray(positive, bool), row_codes(groups, len(scores))
    (ours, our_influence, pairs), (theirs, their_influence, _) = (
        _auroc_influence(values, positive, folds) for values in (scores, reference)
    )
    if not pairs or not codes.max():
        return UNDEFINED
    if codes.max() + 1 < LEAST_GROUPS_FOR_A_DIFFERENCE:
        return Estimate(ours - theirs, -1.0, 1.0)
    variance = _variance(our_influence - their_influence, codes, folds)
    margin = float(stats.t.ppf(0.975, codes.max()) * np.sqrt(variance))
    return Estimate(ours - theirs, max(ours - theirs - margin, -1.0), min(ours - theirs + margin, 1.0))


def auroc_difference_p(
    scores: np.ndarray, reference: np.ndarray, positive: np.ndarray, groups: np.ndarray | None = None
) -> float:
    """The two-sided p that goes with the interval of `auroc_difference`; NaN where that shows no spread to test by."""
    positive, codes = np.asarray(positive, bool), row_codes(groups, len(scores))
    ours, our_influence, pairs = _auroc_influence(scores, positive, None)
    theirs, their_influence, _ = _auroc_influence(reference, positive, None)
    if not pairs or codes.max() + 1 < LEAST_GROUPS_FOR_A_DIFFERENCE:
        return np.nan
    error = np.sqrt(_variance(our_influence - their_influence, codes, None))
    if error < 1e-12:
        return 1.0 if np.isclose(ours, theirs) else np.nan
    return float(2 * stats.t.sf(abs(ours - theirs) / error, codes.max()))


def _operating_points(scores: np.ndarray, positive: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From the highest threshold to the one that calls everyone."""
    from sklearn.metrics import roc_curve

    positive = np.asarray(positive, bool)
    if positive.all() or not positive.any():
        raise InputError(f"{positive.sum()} of {len(positive)} are positive; a threshold needs both classes")
    false_rate, sensitivity, cuts = roc_curve(positive, np.asarray(scores, float), drop_intermediate=False)
    above, below = cuts[1:], np.append(cuts[2:], cuts[-1])
    halfway = (above + below) / 2
    return np.where(halfway > below, halfway, above), sensitivity[1:], false_rate[1:]


def row_codes(groups: np.ndarray | None, rows: int) -> np.ndarray:
    return np.arange(rows) if groups is None else pd.factorize(np.asarray(groups))[0]


def _auroc_influence(
    scores: np.ndarray, positive: np.ndarray, folds: np.ndarray | None
) -> tuple[float, np.ndarray, int]:
    """The AUROC, how far each row moves it, and the number of pairs."""
    scores, fold_codes = np.asarray(scores, float), np.zeros(len(scores)) if folds is None else row_codes(folds, 0)
    won, played = np.zeros((2, len(scores)))
    for fold in np.unique(fold_codes):
        for side in (True, False):
            own = (fold_codes == fold) & (positive == side)
            rivals = np.sort(scores[(fold_codes == fold) & (positive != side)])
            lower = (np.searchsorted(rivals, scores[own], "left") + np.searchsorted(rivals, scores[own], "right")) / 2
            won[own], played[own] = lower if side else len(rivals) - lower, len(rivals)
    pairs = int(played[positive].sum())
    value = float(won[positive].sum() / max(pairs, 1))
    return value, (won - value * played) / max(pairs, 1), pairs


def _variance(influence: np.ndarray, codes: np.ndarray, folds: np.ndarray | None) -> float:
    totals, inflation = np.bincount(codes, influence), 2 if folds is not None and len(set(folds)) > 1 else 1
    return float(inflation * (totals**2).sum() * len(totals) / max(len(totals) - 1, 1))


def wilson(value: float, variance: float, *, least: int, most: int) -> Estimate:
    """Wilson's interval for as many independent rows as would have this variance.

    A variance that is taken from few groups is itself uncertain, which Korn and Graubard's factor allows for.
    """
    from statsmodels.stats.proportion import proportion_confint

    rows = float(least)
    if variance > 1e-15 and least > 1:
        allowance = (stats.norm.ppf(0.975) / stats.t.ppf(0.975, least - 1)) ** 2
        rows = max(min(value * (1 - value) / variance, most) * allowance, rows)
    low, high = proportion_confint(value * rows, rows, method="wilson")
    return Estimate(value, min(float(low), value), max(float(high), value))
