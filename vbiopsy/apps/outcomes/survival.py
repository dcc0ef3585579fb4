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
from vbiopsy.apps.outcomes.report.cohort import outcome_paper, worded_outcome
from vbiopsy.core.errors import naming
from vbiopsy.report.manuscript.characteristics import read_described
from vbiopsy.report.manuscript.checklist import said
from vbiopsy.report.manuscript.files import PAPER_OUTPUTS
from vbiopsy.report.manuscript.wording import Wording
from vbiopsy.report.meanings import failed_note, meanings_section
from vbiopsy.report.page import Section, Text, Verdict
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
    folds_file = folds_file_of(options)
    joined = join_outcomes(options, outcome_names, chosen.adjusters, columns, chosen, folds_file)
    with naming(options.clinical):
        outcomes = [read_survival(joined.clinical, columns, chosen)] if columns else []
        outcomes += [read_binary(joined.clinical, name, chosen) for name in dict.fromkeys(chosen.binary_outcomes)]

    wording = Wording.of(options.manuscript, joined.facts, joined.scores.columns)
    fold = folds_of_scores(options, joined.scores)
    analyses = [
        analyze(joined.scores, worded_outcome(outcome, wording), fold, chosen, joined.persons, options.seed)
        for outcome in outcomes
    ]
    validated = verdicts_of_scores(scores)
    sources = [time_source(columns)] if columns else []
    sources.append(f"Folds: {folds_file.name}." if fold is not None else "All scores are taken to be on one scale.")

    with Results(options, *PAPER_OUTPUTS, path=own_folder(options), has_statuses=False) as folder:
        read_described(joined.facts, wording, chosen)  # refuses before anything is replaced
        result = write_outcomes(analyses, folder, chosen, validated, joined.meanings, wording)
        methods = [*result.paragraphs, [said(" ".join(sources))]]
        paper = outcome_paper(result.analyzed, joined.facts, wording, chosen, methods, result.answers)
        folder.write_tables(paper.tables)
        sections = [
            Section("Summary", [*map(Verdict, result.briefs), *failed_note(result.briefs)]),
            *result.sections,
            paper.cohort_section(*map(Text, joined.notes)),
            *([meanings_section(joined.meanings, wording)] if len(joined.meanings) else []),
            paper.methods_section(),
        ]
        folder.finish("Scores and outcomes", sections, [*origin_line(scores), *joined.notices])
    headline = "\n".join([result.headline, *joined.notices, *joined.notes])
    return SurvivalResult(folder.path, headline, (), result.survival, result.binary, result.left_out, result.methods)
