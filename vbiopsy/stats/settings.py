"""Settings for outcome analyses."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from vbiopsy.core.option import Option
from vbiopsy.core.settings import Settings

Columns = Annotated[tuple[str, ...], Option("COLUMN")]
ValuesByColumn = dict[str, tuple[str, ...]]


class OutcomeCoding(Settings):
    """What the values in a clinical table stand for."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    event_values: Annotated[tuple[str, ...], Option("VALUE", flags=("--event-value",))] = ()
    """The values that mean the event happened. They are needed unless it is coded 0/1 or in words like dead/alive."""
    negative_values: Annotated[ValuesByColumn, Option(flags=("--negative",))] = Field(default={})
    """The values that mean no, for an outcome with more than two codes: response=2, or {response: [2, 3]} in YAML."""
    missing_values: Annotated[ValuesByColumn, Option(flags=("--missing",))] = Field(default={})
    """A column's own codes for missing, beside NA, NP and the like: age=999, or {age: [999]} in YAML."""


class SurvivalSettings(OutcomeCoding):
    """Survival and binary outcomes. Columns are those of the cohort or clinical table."""

    covariates: Annotated[Columns, Option(flags=("--covariate",))] = ()
    """Adjust for these columns. Numbers enter as they are, and words as categories against the most common one."""
    categorical: Columns = ()
    """Also adjust for these columns, whose numbers are codes of categories."""
    strata: Columns = ()
    """Each group of these columns gets its own baseline risk. In a prognostic model, they enter as categories."""
    binary_outcomes: Annotated[Columns, Option(flags=("--binary",))] = ()
    """Columns with a yes-or-no outcome, such as complete response. They need no time."""
    positive_values: Annotated[ValuesByColumn, Option(flags=("--positive",))] = Field(default={})
    """The values that mean yes in a binary outcome not coded 0/1 or yes/no: response=1, or {response: [1]} in YAML."""
    fdr: float = Field(0.05, gt=0, lt=1)
    """The false discovery rate over the scores, for each outcome."""
    curves: Annotated[tuple[str, ...], Option("SCORE", flags=("--curve",))] = ()
    """Draw Kaplan-Meier curves for these scores. If empty, they are drawn for the four with the smallest p."""
    curve_groups: int = Field(2, ge=2, le=4)
    """The curves compare this many groups of equal size: 2 cuts at the median, and 3 at the tertiles."""
    time_unit: Annotated[str, Option("UNIT")] = ""
    """The unit of the times, such as days, where the table gives none."""
    time_in: Literal["days", "weeks", "months", "years"] | None = None
    """Convert the times to this unit, for every table and figure."""
    where: Annotated[tuple[str, ...], Option("CONDITION")] = ()
    """Analyze only these patients, as in er=1, stage!=IV or 'age>=50'. Of several = for one column, any will do."""

    @property
    def adjusters(self) -> tuple[str, ...]:
        return *self.covariates, *self.categorical, *self.strata


class PrognosisSettings(Settings):
    """How a prognostic model is validated."""

    horizon: Annotated[float | None, Option("TIME", default="about the median time")] = Field(None, gt=0)
    """Risks are of an event by this time, in the unit of the times. Choose it before looking at any result."""
    outer_folds: int = Field(5, ge=2, le=20)
    """The patients are dealt into this many folds, and each is predicted by models of the others."""
    inner_folds: int = Field(5, ge=2, le=10)
    """The penalty is chosen on this many folds of each model's training patients."""
    repeats: int = Field(5, ge=1, le=100)
    """The patients are dealt this many times."""
