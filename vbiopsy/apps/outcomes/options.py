"""The options of the commands that relate scores to outcomes."""

from pathlib import Path
from typing import Annotated

from pydantic import ConfigDict, Field

from vbiopsy.apps.outcomes.network.settings import NetworkSettings
from vbiopsy.core.option import Option
from vbiopsy.core.settings import Settings
from vbiopsy.runs.options import Manuscript, Options, Out, Seed
from vbiopsy.stats.settings import Columns, OutcomeCoding, PrognosisSettings, SurvivalSettings

Scores = Annotated[Path, Option("SCORES", "A table of scores, with the identifier in its first column.", argument=True)]
Clinical = Annotated[Path, Option("TABLE", "The table of outcomes and clinical factors (CSV, TSV or XLSX).")]
Event = Annotated[
    str | None,
    Option("COLUMN", "The column that says whether the event happened, as 0/1 or in words such as dead/alive."),
]
ScoreFolds = Annotated[
    Path | None,
    Option(
        "FILE",
        "A table with the columns `patient` and `fold`, which says which fold's model gave each patient's scores.",
        default="folds.csv beside SCORES",
        table="of values",
    ),
]


class ClinicalColumns(Settings):
    """Where a clinical table keeps its times and identifiers, and what its empty cells mean."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    time: Columns = ()
    """The time to the event or to last contact. Of several columns, the earliest time counts."""
    follow_up: Columns = ()
    """The time of patients without the event, where it has its own column. Of several, the latest counts."""
    start: Annotated[str | None, Option("COLUMN")] = None
    """The date from which time is counted in days, with --end. Then --follow-up holds dates too."""
    end: Columns = ()
    """The date of the event or of last contact, with --start and instead of --time."""
    blank_values: Annotated[dict[str, object], Option(flags=("--blank",))] = Field(default={})
    """What a column's empty cells stand for, as in event=0. A cell that says NA stays missing."""
    id_column: Annotated[str | None, Option("COLUMN", flags=("--id",))] = None
    """The clinical table's identifiers, where they are neither in a column named like `patient` nor in the first."""

    @property
    def names_a_time(self) -> bool:
        return bool(self.time or self.follow_up or self.start or self.end)


class SurvivalOptions(Options):
    """Relate each score to survival or to a binary outcome.

    It fits Cox models and draws Kaplan-Meier curves. Where DIR holds the results of another command, these go into its
    subfolder `survival`.
    """

    COMMAND = "survival"
    FITS_IN_MEMORY = True
    SECTIONS = ("survival", "manuscript")

    scores: Scores
    clinical: Clinical
    out: Out
    event: Event = None
    columns: ClinicalColumns
    survival: Annotated[SurvivalSettings, Option(sets="survival")]
    folds: ScoreFolds = None
    manuscript: Manuscript
    seed: Seed


class PrognosisOptions(Options):
    """Fit and validate a prognostic model of all the scores.

    It compares a clinical model, one of the scores, and both combined, in patients that each was not fitted to. The
    outcome is survival or one binary outcome. Where DIR holds the results of another command, these go into its
    subfolder `prognosis`.
    """

    COMMAND = "prognosis"
    FITS_IN_MEMORY = True
    SECTIONS = ("survival", "manuscript")

    scores: Scores
    clinical: Clinical
    out: Out
    event: Event = None
    columns: ClinicalColumns
    survival: Annotated[SurvivalSettings, Option(sets="survival", without=("fdr", "curves"))]
    prognosis: PrognosisSettings
    use_scores: Annotated[Columns, Option(flags=("--score",), default="all")] = ()
    """A score to use. Choose the scores without looking at the outcome."""
    site: Annotated[str | None, Option("COLUMN")] = None
    """The clinical table's column of hospitals. Each is then also predicted by a model of the others."""
    model: Annotated[Path | None, Option("M")] = None
    """An earlier run's folder or its prognosis.json. Nothing is fitted: that model is tested on these patients."""
    folds: ScoreFolds = None
    manuscript: Annotated[Manuscript, Option(without=("show",))]
    seed: Seed


class NetworkOptions(Options):
    """Join scores with clinical factors in a Bayesian network.

    It is validated and drawn. With a time, the report also has Kaplan-Meier curves of the two risk groups.
    """

    COMMAND = "network"
    FITS_IN_MEMORY = True
    FUNCTION = "bayesian_network"
    SECTIONS = ()

    scores: Scores
    clinical: Clinical
    event: Annotated[str, Option("COLUMN")]
    """The outcome, as 0/1 or in words such as yes/no. A patient without one still gets a risk."""
    out: Out
    use_scores: Annotated[Columns, Option(flags=("--score",), default="all, if there are at most 6")] = ()
    """A score to use. Choose the scores without looking at the outcome."""
    factors: Annotated[Columns, Option(flags=("--factor",))] = ()
    """A clinical factor. Words, and whole numbers with at most 5 different values, are taken as categories."""
    categorical: Columns = ()
    """A clinical factor whose numbers are categories, however many there are."""
    network: NetworkSettings
    columns: ClinicalColumns
    coding: OutcomeCoding
    seed: Seed
