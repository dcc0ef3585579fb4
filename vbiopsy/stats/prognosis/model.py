"""The clinical, scores and combined models of one set of training patients."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from pydantic import model_validator
from scipy.special import expit

from vbiopsy.core.settings import Settings
from vbiopsy.stats.outcomes.sample import Kind
from vbiopsy.stats.prognosis.coding import Category, Number, ScoreCoding, fit_covariate
from vbiopsy.stats.prognosis.patients import Outcomes, Patients
from vbiopsy.stats.prognosis.tuning import Coefficients, Penalty, Tuner

CLINICAL = "clinical"
SCORES = "scores"
COMBINED = "combined"
MODELS = (CLINICAL, SCORES, COMBINED)


class Equation(Settings):
    """A Cox or logistic model of the coded columns."""

    intercept: float
    clinical: tuple[float, ...]
    scores: tuple[float, ...]
    penalty: Penalty | None
    cuts: tuple[float, ...]
    """The predictors that divide the training patients into risk groups."""
    cumulative_hazard: tuple[float, ...]
    """Breslow's, of a patient whose predictor is 0, at each of `Models.event_times`."""


class Models(Settings):
    kind: Kind
    covariates: tuple[Number | Category, ...]
    scores: ScoreCoding
    event_times: tuple[float, ...]
    equations: dict[str, Equation]

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        sizes = len(self.clinical_terms), len(self.scores.names), len(self.event_times)
        for name, equation in self.equations.items():
            if (len(equation.clinical), len(equation.scores), len(equation.cumulative_hazard)) != sizes:
                raise ValueError(f"the {name} model does not fit the terms or times that are listed")
        return self

    @property
    def clinical_terms(self) -> list[str]:
        return [term for covariate in self.covariates for term in covariate.terms]

    def predictors(
        self, scores: pd.DataFrame, covariates: pd.DataFrame, sources: np.ndarray | None = None
    ) -> dict[str, np.ndarray]:
        """Each model's log relative hazards, or log odds."""
        clinical = _clinical_columns(self.covariates, covariates)
        coded = self.scores.columns(scores, sources)
        return {
            name: equation.intercept + clinical @ equation.clinical + coded @ equation.scores
            for name, equation in self.equations.items()
        }

    def risk(self, name: str, predictor: np.ndarray, horizon: float) -> np.ndarray:
        """The probability of the outcome; for survival, by the horizon."""
        if self.kind is Kind.BINARY:
            return expit(predictor)
        hazard = (0.0, *self.equations[name].cumulative_hazard)[np.searchsorted(self.event_times, horizon, "right")]
        return -np.expm1(-hazard * np.exp(predictor.clip(max=100)))

    def group(self, name: str, predictor: np.ndarray) -> np.ndarray:
        """Counted from 0, the lowest risk."""
        return np.searchsorted(self.equations[name].cuts, predictor)

    def coefficients(self) -> pd.DataFrame:
        """`model, kind, term, coefficient, ratio`, for those that are not 0. A score's is per standard deviation."""
        units = [each.scale if isinstance(each, Number) else 1 for each in self.covariates for _ in each.terms]
        rows = []
        for name, equation in self.equations.items():
            by_kind = {
                "intercept": [("intercept", equation.intercept)],
                "clinical": list(zip(self.clinical_terms, np.divide(equation.clinical, units), strict=True)),
                "score": list(zip(self.scores.names, equation.scores, strict=True)),
            }
            rows += [(name, kind, term, value) for kind, terms in by_kind.items() for term, value in terms if value]
        table = pd.DataFrame(rows, columns=["model", "kind", "term", "coefficient"])
        with np.errstate(over="ignore"):
            return table.assign(ratio=np.exp(table["coefficient"].astype(float)))


def fit_models(
    patients: Patients, inner_folds: int, groups: int, rng: np.random.Generator, names: Sequence[str] = MODELS
) -> Models:
    outcomes = patients.outcomes
    covariates = tuple(fit_covariate(column) for _, column in patients.covariates.items())
    coding = ScoreCoding.fit(patients.scores, patients.sources)
    clinical = _clinical_columns(covariates, patients.covariates)
    scores = coding.columns(patients.scores, patients.sources)
    tuner = Tuner(outcomes, scores, inner_folds, rng)
    fitted = {CLINICAL: tuner.without_scores(clinical), COMBINED: tuner.with_scores(clinical)}
    if SCORES in names:
        fitted[SCORES] = tuner.with_scores(clinical[:, :0]) if clinical.size else fitted[COMBINED]
    event_times = np.unique(outcomes.time[outcomes.event]) if outcomes.kind is Kind.SURVIVAL else np.empty(0)

    def equation(found: Coefficients) -> Equation:
        intercepts, of_clinical = np.split(found.clinical, [int(outcomes.kind is Kind.BINARY)])
        of_clinical = np.pad(of_clinical, (0, clinical.shape[1] - len(of_clinical)))
        predictor = intercepts.sum() + clinical @ of_clinical + scores @ found.scores
        return Equation(
            intercept=intercepts.sum(),
            clinical=of_clinical.tolist(),
            scores=found.scores.tolist(),
            penalty=found.penalty,
            cuts=_cuts(predictor, groups).tolist(),
            cumulative_hazard=_breslow(outcomes, predictor, event_times).tolist(),
        )

    equations = {name: equation(fitted[name]) for name in names}
    return Models(
        kind=outcomes.kind, covariates=covariates, scores=coding, event_times=event_times.tolist(), equations=equations
    )


def _clinical_columns(covariates: Sequence[Number | Category], table: pd.DataFrame) -> np.ndarray:
    return np.column_stack([np.empty((len(table), 0)), *(each.columns(table[each.name]) for each in covariates)])


def _cuts(predictor: np.ndarray, groups: int) -> np.ndarray:
    """Between two different values, as near as possible to groups of equal size."""
    values, counts = np.unique(predictor.round(9), return_counts=True)
    if len(values) < 2:
        return np.empty(0)
    share_below = counts.cumsum()[:-1] / len(predictor)
    nearest = np.abs(share_below - np.arange(1, groups)[:, None] / groups).argmin(1)
    return (values[nearest] + values[nearest + 1]) / 2


def _breslow(outcomes: Outcomes, predictor: np.ndarray, event_times: np.ndarray) -> np.ndarray:
    order = np.argsort(outcomes.time)
    at_risk = np.exp(predictor[order])[::-1].cumsum()[::-1]
    events = np.sort(outcomes.time[outcomes.event])
    steps = 1 / at_risk[np.searchsorted(outcomes.time[order], events)]
    return steps.cumsum()[np.searchsorted(events, event_times, "right") - 1]
