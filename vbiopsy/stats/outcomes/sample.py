"""The patients of one analysis, with everything but their scores."""

from dataclasses import dataclass
from enum import Enum

import numpy as np
import pandas as pd

MIN_EVENTS = 10
MIN_EVENTS_PER_COEFFICIENT = 5
ROUNDING = 1e-9


class Kind(Enum):
    SURVIVAL = "survival"
    BINARY = "binary"


@dataclass(frozen=True)
class Sample:
    """One row a patient in every field, and nothing missing. A binary outcome has all times equal."""

    kind: Kind
    time: np.ndarray
    event: np.ndarray
    covariates: pd.DataFrame
    """Numbers, one column a coefficient; indexed by patient."""
    group: np.ndarray
    """Codes of the user's strata."""
    fold: np.ndarray
    """Codes of the models that made the scores."""

    def take(self, rows: np.ndarray) -> "Sample":
        return Sample(
            self.kind, self.time[rows], self.event[rows], self.covariates[rows], self.group[rows], self.fold[rows]
        )

    @property
    def stratum(self) -> np.ndarray:
        return self.group * (self.fold.max(initial=0) + 1) + self.fold

    def standardize(self, score: np.ndarray) -> np.ndarray:
        """In standard deviations from the mean of the patient's fold; 0 throughout a fold where it is constant."""
        standard = np.zeros(len(score))
        for fold in np.unique(self.fold):
            values = score[self.fold == fold]
            if np.ptp(values) > ROUNDING * np.abs(values).max():
                standard[self.fold == fold] = (values - values.mean()) / values.std(ddof=1)
        return standard

    def shortfall(self, coefficients: int) -> str:
        """Why the events are too few for a ratio; empty where they are enough."""
        count, noun = int(self.event.sum()), "event"
        if self.kind is Kind.BINARY:
            count, noun = min(count, len(self.event) - count), "patient"
            coefficients += max(len(np.unique(self.group)) - 1, 0)  # unlike Cox's, these strata cost an intercept each
        needed = max(MIN_EVENTS, MIN_EVENTS_PER_COEFFICIENT * coefficients)
        if count >= needed:
            return ""
        have = f"{count} {noun}{'s' * (count != 1)}{' in the rarer class' * (self.kind is Kind.BINARY)}"
        if needed == MIN_EVENTS:
            return f"too few events: {have}, and a ratio needs at least {MIN_EVENTS}"
        return (
            f"too few events: {have}, and {coefficients} coefficients need {needed} ({MIN_EVENTS_PER_COEFFICIENT} each)"
        )
