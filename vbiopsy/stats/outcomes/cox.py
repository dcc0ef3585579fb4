"""The stratified Cox partial likelihood, with Efron's handling of ties.

lifelines and statsmodels give the same numbers, but walk the risk sets again for every score. Here they are laid out
once, and a fit is a few cumulative sums.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import chdtrc

from vbiopsy.stats.outcomes.newton import Fit, Slope


class Cox:
    def __init__(self, time: np.ndarray, event: np.ndarray, stratum: np.ndarray) -> None:
        self.intercepts = np.empty((len(time), 0))  # the columns that every design starts with
        # Within a stratum, by time and events first: every risk set is then a tail of the stratum.
        self._order = np.lexsort((~event, time, stratum))
        time, event, stratum = time[self._order], event[self._order], stratum[self._order]
        _, starts, sizes = np.unique(stratum, return_index=True, return_counts=True)
        self._strata = [slice(start, start + size) for start, size in zip(starts, sizes, strict=True)]
        self._events = events = np.flatnonzero(event)
        self._event_ranks = pd.Series(time[events]).rank().to_numpy()

        _, self._tie_starts, self._tie_sizes = np.unique(
            np.column_stack([stratum[events], time[events]]), axis=0, return_index=True, return_counts=True
        )
        first = np.repeat(events[self._tie_starts], self._tie_sizes)
        tied = np.repeat(self._tie_sizes, self._tie_sizes)
        # The l-th of d tied events sees (1 - l/d) of the tail with those events and l/d of the tail after them.
        share, after = (events - first) / tied, first + tied
        has_tail = after < np.repeat(starts + sizes, sizes)[events]
        rows = np.arange(len(events))
        self._risk_sets = sparse.csr_array(
            (np.r_[1 - share, share[has_tail]], (np.r_[rows, rows[has_tail]], np.r_[first, after[has_tail]])),
            shape=(len(events), len(time)),
        )
        self._memberships = self._risk_sets.T.tocsr()

    def slope(self, design: np.ndarray, beta: np.ndarray) -> Slope:
        x = design[self._order]
        risk, totals, means = self._at_risk(x, beta)
        log_likelihood = np.log(risk[self._events] / totals).sum()
        gradient = (x[self._events] - means).sum(0)
        return Slope(log_likelihood, gradient, self._information(x, risk, totals, means, np.ones(len(totals))))

    def log_likelihood(self, log_risk: np.ndarray) -> np.ndarray:
        """Of each column of `log_risk`, or of the one vector."""
        log_risk = log_risk[self._order] - log_risk.max(0)
        return (log_risk[self._events] - np.log(self._over_risk_sets(np.exp(log_risk)))).sum(0)

    def excess_events(self, log_risk: np.ndarray) -> np.ndarray:
        """Each patient's events less those expected. Times any column, it is the gradient of its coefficient."""
        risk = np.exp(log_risk[self._order] - log_risk.max())
        excess = np.empty(len(risk))
        excess[self._order] = -risk * self._exposure(1 / self._over_risk_sets(risk))
        excess[self._order[self._events]] += 1
        return excess

    def residuals(self, design: np.ndarray, beta: np.ndarray) -> np.ndarray:
        """Each patient's share of the gradient."""
        x = design[self._order]
        risk, totals, means = self._at_risk(x, beta)
        residuals = risk[:, None] * (self._exposure(means / totals[:, None]) - x * self._exposure(1 / totals)[:, None])
        tie_means = np.add.reduceat(means, self._tie_starts) / self._tie_sizes[:, None]
        residuals[self._events] += x[self._events] - np.repeat(tie_means, self._tie_sizes, axis=0)
        return residuals[np.argsort(self._order)]

    def proportional_hazards_p(self, fit: Fit) -> np.ndarray:
        """For each coefficient, Grambsch and Therneau's score test that it drifts with the rank of the event time."""
        x = fit.design[self._order]
        risk, totals, means = self._at_risk(x, fit.beta)
        drift = self._event_ranks - self._event_ranks.mean()
        gradient = drift @ (x[self._events] - means)
        cross, square = (self._information(x, risk, totals, means, weights) for weights in (drift, drift**2))
        variance = np.diag(square - cross @ fit.covariance @ cross)
        return chdtrc(1, gradient**2 / np.where((variance > 1e-9) & ~fit.infinite, variance, np.nan))

    def _at_risk(self, x: np.ndarray, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each patient's relative risk; for each event, its risk set's total and its risk-weighted mean of x."""
        log_risk = x @ beta
        risk = np.exp(log_risk - log_risk.max())
        sums = self._over_risk_sets(np.column_stack([risk, x * risk[:, None]]))
        return risk, sums[:, 0], sums[:, 1:] / sums[:, :1]

    def _over_risk_sets(self, by_patient: np.ndarray) -> np.ndarray:
        """For each event, the sum over its risk set."""
        tails = np.empty(by_patient.shape)
        for rows in self._strata:
            tails[rows] = by_patient[rows][::-1].cumsum(0)[::-1]
        return self._risk_sets @ tails

    def _exposure(self, by_event: np.ndarray) -> np.ndarray:
        """For each patient, the sum over the events whose risk set holds that patient."""
        sums = self._memberships @ by_event
        for rows in self._strata:
            sums[rows] = sums[rows].cumsum(0)
        return sums

    def _information(
        self, x: np.ndarray, risk: np.ndarray, totals: np.ndarray, means: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """The weighted sum, over the events, of the covariance of x in the risk set."""
        return (x.T * (risk * self._exposure(weights / totals))) @ x - (means.T * weights) @ means
