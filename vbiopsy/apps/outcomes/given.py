"""What the options that `survival` and `prognosis` share come to."""

from pathlib import Path

import pandas as pd

from vbiopsy.apps.outcomes.inputs import read_folds, read_verdicts
from vbiopsy.apps.outcomes.options import PrognosisOptions, SurvivalOptions
from vbiopsy.apps.outcomes.origin import MEASURED_TABLES
from vbiopsy.core.errors import InputError
from vbiopsy.runs.folder import writer_of
from vbiopsy.stats.outcomes.clinical import SurvivalColumns

OutcomeOptions = SurvivalOptions | PrognosisOptions


def survival_columns(options: OutcomeOptions) -> SurvivalColumns | None:
    """None where there are only binary outcomes."""
    given = options.columns
    if options.event:
        return SurvivalColumns.of_options(options.event, given.time, given.follow_up, given.start, given.end)
    if given.names_a_time or not options.survival.binary_outcomes:
        raise InputError("the outcome is not fully named; give both --time and --event, or --binary for a yes or no")
    return None


def folds_file_of(options: OutcomeOptions) -> Path:
    return options.folds or options.scores.with_name("folds.csv")


def folds_of_scores(options: OutcomeOptions, scores: pd.DataFrame) -> pd.Series | None:
    """Which fold's model gave each patient's scores, if that is known."""
    file = folds_file_of(options)
    if options.folds or (options.scores.name not in MEASURED_TABLES and file.is_file()):
        return read_folds(file, scores.dropna(how="all").index)
    return None


def verdicts_of_scores(scores: Path) -> pd.Series | None:
    return None if scores.name in MEASURED_TABLES else read_verdicts(scores.parent)


def failed_scores(scores: Path) -> frozenset[str]:
    verdicts = verdicts_of_scores(scores)
    return frozenset(() if verdicts is None else verdicts.index[~verdicts])


def own_folder(options: OutcomeOptions) -> Path:
    """A subfolder, where `out` holds another command's results."""
    writers = {writer_of(path) for path in options.out.glob("*")}
    return options.out if writers <= {None, options.COMMAND} else options.out / options.COMMAND


def time_source(columns: SurvivalColumns) -> str:
    def one_of(names: tuple[str, ...], which: str) -> str:
        listed = ", ".join(f"'{name}'" for name in names)
        return f"the {which} of {listed}" if len(names) > 1 else listed

    since = f"days from '{columns.start}' to " if columns.start else ""
    censored = f"; without the event, {one_of(columns.follow_ups, 'latest')}" if columns.follow_ups else ""
    return f"Time: {since}{one_of(columns.times, 'earliest')}{censored}."
