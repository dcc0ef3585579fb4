"""The options of `vbiopsy screen`."""

from pathlib import Path
from typing import Annotated

from vbiopsy.apps.screening.settings import ScreenSettings
from vbiopsy.core.option import Option
from vbiopsy.runs.options import Options, Out, Seed

Column = Annotated[str | None, Option("COLUMN")]


class ScreenOptions(Options):
    """Test which markers histology predicts, in which cohorts.

    Each test has a permutation p and q.
    """

    COMMAND = "screen"
    FITS_IN_MEMORY = True

    features: Annotated[Path, Option("FEATURES", argument=True, table="of values")]
    """A folder of bags, or a table of the features of slides or tiles."""
    labels: Annotated[Path, Option("TABLE")]
    """The table of the patients and their markers."""
    out: Out
    target: Annotated[tuple[str, ...], Option("COLUMN", default="every column but follow-up times")] = ()
    """A marker to test."""
    group: Annotated[Column, Option(default="patient, or the like")] = None
    """The column of patients, by which the folds are split."""
    positive: Annotated[str | None, Option("CLASS")] = None
    """The class to detect, in the markers that have it."""
    cohort: Column = None
    """Each value of this column is screened apart."""
    within: Annotated[Column, Option(default="site, if there is one")] = None
    """Permute only among patients who share this column's value, such as the hospital, so that it cannot explain a
    small p. `none` permutes freely."""
    testing: ScreenSettings
    seed: Seed
