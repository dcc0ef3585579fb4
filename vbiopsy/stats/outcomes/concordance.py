"""How well a model ranks patients: Harrell's C, on the patients that were fitted and on pairs left out."""

import numpy as np
from scipy import stats

from vbiopsy.stats.outcomes.cox import Cox
from vbiopsy.stats.outcomes.logistic import Logistic
from vbiopsy.stats.outcomes.newton import Fit

TIED_RISK = 1e-10
EVENTS_AT_ONCE = 128


class Pairs:
    """Pairs of one stratum in which one patient is known to have had the event first.

    For a binary outcome all times are equal, and the concordance is the AUROC.
    """

    def __init__(self, time: np.ndarray, event: np.ndarray, stratum: np.ndarray) -> None:
        position = 2 * stats.rankdata(time, "dense") + ~event  # censored at the time of an event: outlived it
        self._position = position
        self._blocks = []
        for label in np.unique(stratum):
            rows = np.flatnonzero(stratum == label)
            rows = rows[np.argsort(position[rows])]
            events = rows[event[rows]]
            for start in range(0, len(events), EVENTS_AT_ONCE):
                earlier = events[start : start + EVENTS_AT_ONCE]
                self._blocks.append((earlier, rows[position[rows] > position[earlier[0]]]))

    def apparent(self, fit: Fit) -> float:
        """C on the patients that the model was fitted to."""
        risk = fit.design @ fit.beta
        ones = np.ones(len(risk))
        return self._concordance(np.column_stack([risk, -ones]), np.column_stack([ones, risk]))

    def corrected(self, fit: Fit, model: Cox | Logistic) -> float:
        """C with each pair ranked by the model without that pair, one Newton step from the full fit.

        With influences d, patients i and j differ by (x_i - x_j) · (beta - d_i - d_j), which is one matrix product.
        A model with no signal can fall far below chance this way, hence the floor of 0.5.
        """
        x, influence = fit.design, model.residuals(fit.design, fit.beta) @ fit.covariance
        risk = (x * (fit.beta - influence)).sum(1)
        ones = np.ones(len(risk))
        left, right = np.column_stack([risk, -ones, influence, -x]), np.column_stack([ones, risk, x, influence])
        return float(np.maximum(self._concordance(left, right), 0.5))

    def tallies(self, risk: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each patient, the weight of their pairs that `risk` ranks rightly, and of all their pairs.

        A pair has the weight of the patient whose event came first, and a tie in risk counts half.
        """
        right = np.zeros(len(risk))
        total = np.zeros(len(risk))
        for earlier, later in self._blocks:
            counted = (self._position[earlier, None] < self._position[later]) * weight[earlier, None]
            lead = risk[earlier, None] - risk[later]
            credit = counted * np.where(np.abs(lead) <= TIED_RISK, 0.5, lead > 0)
            for tally, by_pair in ((right, credit), (total, counted)):
                tally[earlier] += by_pair.sum(1)
                tally[later] += by_pair.sum(0)
        return right, total

    def _concordance(self, left: np.ndarray, right: np.ndarray) -> float:
        """`left[i] @ right[j]` is the risk of patient i less that of patient j."""
        pairs = lead = 0
        for earlier, later in self._blocks:
            difference = (left[earlier] @ right[later].T)[self._position[earlier, None] < self._position[later]]
            pairs += difference.size
            lead += int(np.count_nonzero(difference > TIED_RISK) - np.count_nonzero(difference < -TIED_RISK))
        return 0.5 + lead / pairs / 2 if pairs else np.nan
