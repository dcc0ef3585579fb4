"""`vbiopsy survival`: any table of scores against the outcomes of a clinical table."""

from dataclasses import dataclass

import pandas as pd

from vbiopsy.apps.outcomes.analysis import write_outcomes
from vbiopsy.apps.outcomes.given import (
    folds_file_of,
    folds_of_scores,
    own_folder,
    survival_columns,
    time_source,
    verdicts_of_scores,
)
from vbiopsy.apps.outcomes.joining import join_outcomes
from vbiopsy.apps.outcomes.options import SurvivalOptions
from vbiopsy.apps.outcomes.origin import origin_line
from vbiopsy.core.errors import naming
from vbiopsy.report.meanings import meanings_section
from vbiopsy.report.page import Section, Text
from vbiopsy.runs.command import command
from vbiopsy.runs.results import Result, Results
from vbiopsy.stats.outcomes.analysis import analyze
from vbiopsy.stats.outcomes.clinical import read_binary, read_survival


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
    columns = survival_columns(options)
    outcome_names = [*(columns.names if columns else ()), *chosen.binary_outcomes]
    adjusters = [*chosen.covariates, *chosen.categorical, *chosen.strata]
    folds_file = folds_file_of(options)
    joined = join_outcomes(options, outcome_names, adjusters, columns, chosen, folds_file)
    with naming(options.clinical):
        outcomes = [read_survival(joined.clinical, columns, chosen)] if columns else []
        outcomes += [read_binary(joined.clinical, name, chosen) for name in dict.fromkeys(chosen.binary_outcomes)]

    fold = folds_of_scores(options, joined.scores)
    analyses = [analyze(joined.scores, outcome, fold, chosen, joined.persons, options.seed) for outcome in outcomes]
    validated = verdicts_of_scores(scores)
    sources = [time_source(columns)] if columns else []
    sources.append(f"Folds: {folds_file.name}." if fold is not None else "All scores are taken to be on one scale.")

    with Results(options, path=own_folder(options), has_statuses=False) as folder:
        result = write_outcomes(analyses, folder, chosen, validated, joined.meanings)
        tables = Section("Tables", [Text(note) for note in joined.notes])
        methods = Section("Methods", [Text(result.methods), Text(" ".join(sources))])
        explained = [meanings_section(joined.meanings)] if len(joined.meanings) else []
        sections = [*result.sections, *explained, tables, methods]
        folder.finish("Scores and outcomes", sections, [*origin_line(scores), *joined.notices])
    headline = "\n".join([result.headline, *joined.notices, *joined.notes])
    return SurvivalResult(folder.path, headline, (), result.survival, result.binary, result.left_out, result.methods)
