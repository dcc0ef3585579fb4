"""From scores and an outcome to the patients of a prognostic model."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.stats.outcomes.analysis import taking_part
from vbiopsy.stats.outcomes.clinical import Outcome
from vbiopsy.stats.outcomes.sample import Kind
from vbiopsy.stats.prognosis.patients import Outcomes, Patients

# A score that follows the event or the time this closely is that column under another name.
COPY_CORRELATION = 0.9999


@dataclass(frozen=True)
class Participants:
    outcome: Outcome
    patients: Patients
    """In the order of their names, so that the order of a table's rows changes nothing."""
    left_out: pd.DataFrame
    """`patient, reason`"""

    @classmethod
    def of(
        cls, scores: pd.DataFrame, outcome: Outcome, folds: pd.Series | None, persons: pd.Series | None
    ) -> "Participants":
        """A missing covariate leaves nobody out. Strata become categories, since a risk needs one baseline."""
        no_columns = outcome.covariates.iloc[:, :0]
        scores, left_out = taking_part(
            scores, replace(outcome, covariates=no_columns, strata=no_columns), folds, persons
        )
        scores = scores.sort_index()
        names = scores.index
        covariates = outcome.covariates.drop(columns=outcome.strata.columns, errors="ignore").join(outcome.strata)
        outcomes = Outcomes(outcome.kind, outcome.time[names].to_numpy(float), outcome.event[names].to_numpy(bool))
        sources = None if folds is None else pd.factorize(folds.reindex(names), use_na_sentinel=False)[0]
        return cls(outcome, Patients(outcomes, scores, covariates.loc[names], sources), left_out)

    def without(self, rows: np.ndarray, reason: str) -> "Participants":
        lost = pd.DataFrame({"patient": self.patients.scores.index[rows], "reason": reason})
        return Participants(
            self.outcome, self.patients.take(~rows), pd.concat([self.left_out, lost], ignore_index=True)
        )

    @property
    def kind(self) -> Kind:
        return self.outcome.kind

    def refuse_unusable_scores(self) -> None:
        scores = self.patients.scores.replace([np.inf, -np.inf], np.nan)
        varying = scores.loc[:, scores.max() > scores.min()]
        if varying.empty:
            raise InputError(f"no score varies among these patients ({some_of(scores.columns, 3)}); check the table")
        outcomes = self.patients.outcomes
        for what, values in {"event": outcomes.event.astype(float), "time": outcomes.time}.items():
            with np.errstate(all="ignore"):
                likeness = varying.corrwith(pd.Series(values, varying.index)).abs()
            copies = varying.columns[(likeness > COPY_CORRELATION) & (varying.count() > len(varying) / 2)]
            if len(copies):
                raise InputError(
                    f"among the scores, {some_of(copies)} is a copy of the outcome's {what}, so a model would seem to "
                    "predict it; take it out of the table, or name the scores to use with --score"
                )
