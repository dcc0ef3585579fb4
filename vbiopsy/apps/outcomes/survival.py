"""`vbiopsy survival`: any table of scores against the outcomes of a clinical table."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from vbiopsy.apps.outcomes.analysis import write_outcomes
from vbiopsy.apps.outcomes.inputs import read_folds, read_verdicts
from vbiopsy.apps.outcomes.joining import join_outcomes
from vbiopsy.apps.outcomes.options import SurvivalOptions
from vbiopsy.apps.outcomes.origin import MEASURED_TABLES, origin_line
from vbiopsy.core.errors import InputError, naming
from vbiopsy.report.meanings import meanings_section
from vbiopsy.report.page import Section, Text
from vbiopsy.runs.command import command
from vbiopsy.runs.folder import writer_of
from vbiopsy.runs.results import Result, Results
from vbiopsy.stats.outcomes.analysis import analyze
from vbiopsy.stats.outcomes.clinical import SurvivalColumns, read_binary, read_survival


@dataclass(frozen=True, eq=False)
class SurvivalResult(Result):
    """It has no failures: missing values and too few events are findings."""

    survival: pd.DataFrame
    """survival.csv; empty without `time` and `event`."""
    binary: pd.DataFrame
    """binary_outcomes.csv; empty without a binary outcome."""
    left_out: pd.DataFrame
    methods: str


@command
def survival(options: SurvivalOptions) -> SurvivalResult:
    scores = options.scores
    chosen = options.survival
    given = options.columns
    columns = None
    if options.event:
        columns = SurvivalColumns.of_options(options.event, given.time, given.follow_up, given.start, given.end)
    elif given.names_a_time or not chosen.binary_outcomes:
        raise InputError("the outcome is not fully named; give both --time and --event, or --binary for a yes or no")
    outcome_names = [*(columns.names if columns else ()), *chosen.binary_outcomes]
    adjusters = [*chosen.covariates, *chosen.categorical, *chosen.strata]
    folds_file = options.folds or scores.with_name("folds.csv")
    joined = join_outcomes(options, outcome_names, adjusters, columns, chosen, folds_file)
    with naming(options.clinical):
        outcomes = [read_survival(joined.clinical, columns, chosen)] if columns else []
        outcomes += [read_binary(joined.clinical, name, chosen) for name in dict.fromkeys(chosen.binary_outcomes)]

    predicted = scores.name not in MEASURED_TABLES
    scored = joined.scores.dropna(how="all").index
    fold = read_folds(folds_file, scored) if options.folds or (predicted and folds_file.is_file()) else None
    analyses = [analyze(joined.scores, outcome, fold, chosen, joined.persons, options.seed) for outcome in outcomes]
    validated = read_verdicts(scores.parent) if predicted else None
    sources = [_time_source(columns)] if columns else []
    sources.append(f"Folds: {folds_file.name}." if fold is not None else "All scores are taken to be on one scale.")

    with Results(options, path=_own_folder(options.out), has_statuses=False) as folder:
        result = write_outcomes(analyses, folder, chosen, validated, joined.meanings)
        tables = Section("Tables", [Text(note) for note in joined.notes])
        methods = Section("Methods", [Text(result.methods), Text(" ".join(sources))])
        explained = [meanings_section(joined.meanings)] if len(joined.meanings) else []
        sections = [*result.sections, *explained, tables, methods]
        folder.finish("Scores and outcomes", sections, [*origin_line(scores), *joined.notices])
    headline = "\n".join([result.headline, *joined.notices, *joined.notes])
    return SurvivalResult(folder.path, headline, (), result.survival, result.binary, result.left_out, result.methods)


def _time_source(columns: SurvivalColumns) -> str:
    def one_of(names: tuple[str, ...], which: str) -> str:
        listed = ", ".join(f"'{name}'" for name in names)
        return f"the {which} of {listed}" if len(names) > 1 else listed

    since = f"days from '{columns.start}' to " if columns.start else ""
    censored = f"; without the event, {one_of(columns.follow_ups, 'latest')}" if columns.follow_ups else ""
    return f"Time: {since}{one_of(columns.times, 'earliest')}{censored}."


def _own_folder(out: Path) -> Path:
    writers = {writer_of(path) for path in out.glob("*")}
    return out if writers <= {None, "survival"} else out / "survival"
