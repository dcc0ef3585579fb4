"""The logistic likelihood, with one intercept for each stratum."""

import numpy as np
from scipy.special import expit, log_expit

from vbiopsy.stats.outcomes.newton import Slope


class Logistic:
    def __init__(self, event: np.ndarray, stratum: np.ndarray) -> None:
        self.intercepts = (stratum[:, None] == np.unique(stratum)).astype(float)
        self._sign = np.where(event, 1.0, -1.0)

    def slope(self, design: np.ndarray, beta: np.ndarray) -> Slope:
        margin = self._sign * (design @ beta)
        miss = expit(-margin)
        information = (design.T * (miss * expit(margin))) @ design
        return Slope(log_expit(margin).sum(), (self._sign * miss) @ design, information)

    def log_likelihood(self, log_odds: np.ndarray) -> np.ndarray:
        """Of each column of `log_odds`, or of the one vector."""
        return log_expit(self._sign * log_odds.T).sum(-1)

    def excess_events(self, log_odds: np.ndarray) -> np.ndarray:
        """Each patient's outcome less its probability."""
        return self._sign * expit(-self._sign * log_odds)

    def residuals(self, design: np.ndarray, beta: np.ndarray) -> np.ndarray:
        return design * self.excess_events(design @ beta)[:, None]
