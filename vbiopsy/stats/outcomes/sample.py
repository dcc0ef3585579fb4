"""The patients of one analysis, with everything but their scores."""

from dataclasses import dataclass
from enum import Enum

import numpy as np
import pandas as pd

from vbiopsy.stats.outcomes.cox import Cox
from vbiopsy.stats.outcomes.logistic import Logistic

MIN_EVENTS = 10
MIN_EVENTS_PER_COEFFICIENT = 5
ROUNDING = 1e-9


class Kind(Enum):
    SURVIVAL = "survival"
    BINARY = "binary"


def likelihood_of(kind: Kind, time: np.ndarray, event: np.ndarray, stratum: np.ndarray) -> Cox | Logistic:
    return Logistic(event, stratum) if kind is Kind.BINARY else Cox(time, event, stratum)


def informative_events(kind: Kind, event: np.ndarray) -> int:
    """The events or, for a binary outcome, the patients in the rarer class."""
    count = int(event.sum())
    return min(count, len(event) - count) if kind is Kind.BINARY else count


def events_in_words(kind: Kind, event: np.ndarray) -> str:
    count = informative_events(kind, event)
    plural = "" if count == 1 else "s"
    return f"{count} patient{plural} in the rarer class" if kind is Kind.BINARY else f"{count} event{plural}"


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
        if self.kind is Kind.BINARY:
            coefficients += max(len(np.unique(self.group)) - 1, 0)  # unlike Cox's, these strata cost an intercept each
        needed = max(MIN_EVENTS, MIN_EVENTS_PER_COEFFICIENT * coefficients)
        if informative_events(self.kind, self.event) >= needed:
            return ""
        have = events_in_words(self.kind, self.event)
        if needed == MIN_EVENTS:
            return f"too few events: {have}, and a ratio needs at least {MIN_EVENTS}"
        return (
            f"too few events: {have}, and {coefficients} coefficients need {needed} ({MIN_EVENTS_PER_COEFFICIENT} each)"
        )
