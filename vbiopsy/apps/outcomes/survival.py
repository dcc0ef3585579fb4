"""`vbiopsy survival`: any table of scores against the outcomes of a clinical table."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from vbiopsy.apps.outcomes.analysis import write_outcomes
from vbiopsy.apps.outcomes.clinical_table import read_clinical
from vbiopsy.apps.outcomes.inputs import read_folds, read_verdicts
from vbiopsy.apps.outcomes.joining import find_persons, joined_note, read_scores
from vbiopsy.apps.outcomes.options import SurvivalOptions
from vbiopsy.apps.outcomes.origin import (
    MEASURED_TABLES,
    origin_line,
    origin_meanings,
    origin_notices,
    refuse_leaked_outcome,
    refuse_learned_outcome,
)
from vbiopsy.core.errors import InputError
from vbiopsy.report.meanings import meanings_section
from vbiopsy.report.page import Section, Text
from vbiopsy.runs.command import command
from vbiopsy.runs.folder import writer_of
from vbiopsy.runs.results import Result, Results
from vbiopsy.stats.outcomes.analysis import analyze
from vbiopsy.stats.outcomes.clinical import Outcome, SurvivalColumns, read_binary, read_survival, settle_visits
from vbiopsy.stats.settings import SurvivalSettings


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
    refuse_leaked_outcome(scores, outcome_names)

    table = read_scores(scores)
    refuse_learned_outcome(scores, table.values, outcome_names)
    adjusters = [*chosen.covariates, *chosen.categorical, *chosen.strata]
    named = [*outcome_names, *adjusters, *chosen.positive_values, *chosen.negative_values, *chosen.missing_values]
    settle = partial(settle_visits, columns=columns, settings=chosen) if columns else None
    facts = read_clinical(
        options.clinical,
        named,
        table.patients,
        id_column=given.id_column,
        blanks=given.blank_values,
        settle_visits=settle,
    )
    outcomes = _read_outcomes(options.clinical, facts.cells, columns, chosen)

    folds_file = options.folds or scores.with_name("folds.csv")
    predicted = scores.name not in MEASURED_TABLES
    fold = read_folds(folds_file, table.patients) if options.folds or (predicted and folds_file.is_file()) else None
    persons, person_notes = find_persons(table, facts, folds_file)
    analyses = [analyze(table.values, outcome, fold, chosen, persons, options.seed) for outcome in outcomes]
    validated = read_verdicts(scores.parent) if predicted else None
    meanings = origin_meanings(scores)
    meanings = meanings[meanings["score"].isin(table.values.columns)]

    notices = origin_notices(scores, facts.simulated)
    notes = [joined_note(table, facts, options.clinical), *table.notes, *facts.notes, *person_notes]
    sources = [_time_source(columns)] if columns else []
    sources.append(f"Folds: {folds_file.name}." if fold is not None else "All scores are taken to be on one scale.")

    with Results(options, path=_own_folder(options.out)) as folder:
        result = write_outcomes(analyses, folder, chosen, validated, meanings)
        tables = Section("Tables", [Text(note) for note in notes])
        methods = Section("Methods", [Text(result.methods), Text(" ".join(sources))])
        explained = [meanings_section(meanings)] if len(meanings) else []
        sections = [*result.sections, *explained, tables, methods]
        folder.finish("Scores and outcomes", sections, [*origin_line(scores), *notices])
    headline = "\n".join([result.headline, *notices, *notes])
    return SurvivalResult(folder.path, headline, (), result.survival, result.binary, result.left_out, result.methods)


def _read_outcomes(
    path: Path, cells: pd.DataFrame, columns: SurvivalColumns | None, settings: SurvivalSettings
) -> list[Outcome]:
    try:
        outcomes = [read_survival(cells, columns, settings)] if columns else []
        return outcomes + [read_binary(cells, name, settings) for name in dict.fromkeys(settings.binary_outcomes)]
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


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
