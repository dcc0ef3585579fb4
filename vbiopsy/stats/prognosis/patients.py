"""The patients that a prognostic model is fitted to or judged on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vbiopsy.stats.outcomes.cox import Cox
from vbiopsy.stats.outcomes.logistic import Logistic
from vbiopsy.stats.outcomes.sample import (
    MIN_EVENTS_PER_COEFFICIENT,
    Kind,
    events_in_words,
    informative_events,
    likelihood_of,
)

MIN_EVENTS_TO_VALIDATE = 20


@dataclass(frozen=True)
class Outcomes:
    """Nothing is missing. A binary outcome has all times 0."""

    kind: Kind
    time: np.ndarray
    event: np.ndarray

    @classmethod
    def of(cls, table: pd.DataFrame, kind: Kind) -> "Outcomes":
        return cls(kind, table["time"].to_numpy(float), table["event"].to_numpy(bool))

    def __len__(self) -> int:
        return len(self.event)

    def take(self, rows: np.ndarray) -> "Outcomes":
        return Outcomes(self.kind, self.time[rows], self.event[rows])

    @property
    def informative(self) -> int:
        return informative_events(self.kind, self.event)

    @property
    def in_words(self) -> str:
        return events_in_words(self.kind, self.event)

    def likelihood(self, stratum: np.ndarray | None = None) -> Cox | Logistic:
        return likelihood_of(self.kind, self.time, self.event, np.zeros(len(self), int) if stratum is None else stratum)


@dataclass(frozen=True)
class Patients:
    """One row a person in every field. Scores and covariates may be missing."""

    outcomes: Outcomes
    scores: pd.DataFrame
    covariates: pd.DataFrame
    """Columns of floats, and columns of text for categories."""
    sources: np.ndarray | None = None
    """Codes of the models that made the scores, if several did."""

    def __len__(self) -> int:
        return len(self.outcomes)

    def take(self, rows: np.ndarray) -> "Patients":
        sources = None if self.sources is None else self.sources[rows]
        return Patients(self.outcomes.take(rows), self.scores.iloc[rows], self.covariates.iloc[rows], sources)

    def shortfall(self) -> str:
        """Why the events are too few for a model; empty where they are enough. All the scores count as one term."""
        widths = [1 if is_numeric(column) else column.nunique() - 1 for _, column in self.covariates.items()]
        for_terms = MIN_EVENTS_PER_COEFFICIENT * (sum(widths) + 1)
        if self.outcomes.informative < MIN_EVENTS_TO_VALIDATE:
            return f"too few events: {self.outcomes.in_words}, and a model needs at least {MIN_EVENTS_TO_VALIDATE}"
        if self.outcomes.informative < for_terms:
            return (
                f"too few events: {self.outcomes.in_words}, and {sum(widths)} clinical coefficients with the scores "
                f"need {for_terms} ({MIN_EVENTS_PER_COEFFICIENT} each)"
            )
        return ""


def is_numeric(covariate: pd.Series) -> bool:
    return pd.api.types.is_float_dtype(covariate)
