"""prognosis.json: the models of all patients, to apply to others."""

import hashlib
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from vbiopsy.apps.outcomes.prognosis.participants import Participants
from vbiopsy.core.errors import InputError, as_path, some_of
from vbiopsy.core.settings import Document
from vbiopsy.core.tables import find_column, numbers
from vbiopsy.inputs.join import identity
from vbiopsy.stats.outcomes.coding import read_categories, read_covariate
from vbiopsy.stats.outcomes.kaplan_meier import GROUP_NAMES
from vbiopsy.stats.prognosis.coding import Category, Number
from vbiopsy.stats.prognosis.model import COMBINED, MODELS, Models

MODEL_FILE = "prognosis.json"
# A cohort whose median lies this many of the model's standard deviations away has that covariate in another unit.
FARTHEST_MEDIAN = 4


class PrognosticModel(Document):
    FORMAT = "vbiopsy prognostic model"

    outcome: str
    time_unit: str
    horizon: float
    """0 for a binary outcome."""
    median_time: float
    last_time: float
    groups: int = Field(ge=2, le=4)
    patients: int
    events: int
    notices: tuple[str, ...]
    """Such as that its patients were simulated."""
    models: Models
    fingerprints: tuple[str, ...]
    """A digest of each training patient's name and scores, by which they are kept out of a test of the model."""

    @field_validator("models")
    @classmethod
    def _has_all_three(cls, models: Models) -> Models:
        if set(models.equations) != set(MODELS):
            raise ValueError(f"it should hold the models {some_of(MODELS)}")
        return models

    @classmethod
    def of(
        cls, models: Models, participants: Participants, horizon: float, groups: int, notices: tuple[str, ...]
    ) -> "PrognosticModel":
        outcomes = participants.patients.outcomes
        return cls(
            outcome=participants.outcome.name,
            time_unit=participants.outcome.time_unit,
            horizon=horizon,
            median_time=np.median(outcomes.time),
            last_time=outcomes.time.max(),
            groups=groups,
            patients=len(outcomes),
            events=int(outcomes.event.sum()),
            notices=notices,
            models=models,
            fingerprints=tuple(sorted(_fingerprints(participants.patients.scores[list(models.scores.names)]))),
        )

    def predict(self, patients: pd.DataFrame, horizon: float | None = None) -> pd.DataFrame:
        """Each model's risk, and the combined model's `risk_group`. `patients` has the scores and the covariates."""
        horizon = self.checked_horizon(horizon)
        scores = self.own_scores(patients).apply(numbers)
        predictors = self.models.predictors(scores, self.own_covariates(patients))
        risks = pd.DataFrame({name: self.models.risk(name, values, horizon) for name, values in predictors.items()})
        risks["risk_group"] = np.array(GROUP_NAMES[self.groups])[self.models.group(COMBINED, predictors[COMBINED])]
        return risks.set_axis(patients.index)

    def checked_horizon(self, horizon: float | None) -> float:
        if horizon is None or not self.horizon:
            return self.horizon
        if not 0 < horizon <= self.last_time:
            raise InputError(
                f"the horizon is {horizon:g}, and the model's patients were followed from 0 to {self.last_time:g}; "
                "choose one within that"
            )
        return horizon

    def own_scores(self, table: pd.DataFrame) -> pd.DataFrame:
        """The model's scores, under its names for them."""
        names = list(self.models.scores.names)
        try:
            return table[[find_column(table, name) for name in names]].set_axis(names, axis=1)
        except InputError as error:
            raise InputError(f"the model needs {len(names)} scores, made as its own were, but {error}") from error

    def own_covariates(self, table: pd.DataFrame) -> pd.DataFrame:
        """The model's covariates, read as it read them."""
        columns = {each.name: _read_like(each, table[find_column(table, each.name)]) for each in self.models.covariates}
        return pd.DataFrame(columns, table.index)

    def was_fitted_to(self, scores: pd.DataFrame) -> np.ndarray:
        return np.isin(_fingerprints(scores), self.fingerprints)


def load_prognosis(path: Path | str) -> PrognosticModel:
    """From prognosis.json, or the results folder that holds it."""
    given = as_path("path", path, f"the path of {MODEL_FILE}, or of the results that hold it")
    return PrognosticModel.read(given / MODEL_FILE if given.is_dir() else given)


def _read_like(covariate: Number | Category, cells: pd.Series) -> pd.Series:
    if isinstance(covariate, Category):
        column = read_categories(cells)
        unknown = column[(covariate.codes(column) < 0) & column.notna()]
        if covariate.shares and len(unknown) > column.count() / 4:
            raise InputError(
                f"'{covariate.name}' is {some_of(unknown.unique())} for {len(unknown)} patients, and the model knows "
                f"only {some_of(covariate.shares)}; write the levels as it has them, or leave those cells empty"
            )
        return column
    column = read_covariate(cells, categorical=False)
    if not pd.api.types.is_numeric_dtype(column):
        raise InputError(f"'{covariate.name}' holds {some_of(column.dropna().unique(), 3)}; the model needs numbers")
    if column.count() and abs(column.median() - covariate.median) > FARTHEST_MEDIAN * covariate.scale:
        raise InputError(
            f"the median of '{covariate.name}' is {column.median():g}, and it was {covariate.median:g} in the model's "
            "patients; give it in the same unit"
        )
    return column


def _fingerprints(scores: pd.DataFrame) -> list[str]:
    """Of the first three scores to four digits, so that a table that was saved again still matches."""
    rows = zip(scores.index, scores.to_numpy(float).tolist(), strict=True)
    texts = (" ".join([identity(str(name)), *(f"{value:.4g}" for value in row[:3])]) for name, row in rows)
    return [hashlib.sha256(text.encode()).hexdigest()[:16] for text in texts]
