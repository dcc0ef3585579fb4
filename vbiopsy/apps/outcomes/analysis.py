"""Scores against outcomes, written to a results folder. `vbiopsy survival` and `vbiopsy run` share this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from vbiopsy.apps.outcomes.inputs import read_study_persons
from vbiopsy.apps.outcomes.origin import require_unlearned
from vbiopsy.apps.outcomes.report import words
from vbiopsy.apps.outcomes.report.cohort import Analyzed, cohort_tables, worded_outcome
from vbiopsy.apps.outcomes.report.section import analyzed_of, outcome_section
from vbiopsy.core.errors import InputError
from vbiopsy.inputs.persons import PERSON, group_persons, person_column
from vbiopsy.report.manuscript.checklist import Item, Statement, prose, said
from vbiopsy.report.manuscript.wording import PLAIN, Wording
from vbiopsy.report.page import Notice, Section
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.stats.outcomes.analysis import Analysis, analyze
from vbiopsy.stats.outcomes.clinical import Outcome, SurvivalColumns, read_binary, read_survival
from vbiopsy.stats.outcomes.sample import Kind
from vbiopsy.stats.settings import SurvivalSettings

COHORT_COLUMNS = SurvivalColumns(event="event", times=("time",))


@dataclass(frozen=True)
class OutcomeResult:
    survival: pd.DataFrame
    """survival.csv; empty without a survival outcome."""
    binary: pd.DataFrame
    """binary_outcomes.csv; empty without a binary outcome."""
    left_out: pd.DataFrame
    sections: tuple[Section, ...]
    analyzed: tuple[Analyzed, ...]
    briefs: tuple[str, ...]
    paragraphs: tuple[list[Statement], ...]
    """The methods of each outcome."""
    headline: str
    problems: tuple[str, ...] = ()
    """Why an outcome of the cohort table could not be read."""

    @property
    def methods(self) -> str:
        return " ".join(map(prose, self.paragraphs))

    @property
    def answers(self) -> list[Statement]:
        return [said(brief, Item.FEATURE_STATISTICS) for brief in self.briefs]


def check_outcomes(clinical: pd.DataFrame, settings: SurvivalSettings) -> None:
    """Raise now for what `analyze_outcomes` would later report as a problem of the table."""
    for read in cohort_outcomes(clinical, settings):
        read()


def check_unlearned(clinical: pd.DataFrame, settings: SurvivalSettings, pack: Path, scores: Sequence[str]) -> None:
    """Raise if the pack's scorers learned an outcome that `analyze_outcomes` would test in the same patients."""
    timed = clinical.filter(COHORT_COLUMNS.names).dropna(axis=1, how="all")
    outcomes = [*timed.columns, *settings.binary_outcomes]
    if outcomes:
        require_unlearned(pack, scores, list(clinical.index), outcomes)


def analyze_outcomes(
    scores: pd.DataFrame,
    clinical: pd.DataFrame,
    folds: pd.Series | None,
    folder: ResultsFolder,
    settings: SurvivalSettings,
    validated: pd.Series | None = None,
    meanings: pd.DataFrame | None = None,
    seed: int = 0,
    wording: Wording = PLAIN,
) -> OutcomeResult:
    """Analyze the outcomes of a cohort table. One that cannot be read becomes a notice, and the study goes on.

    `validated` says, by score, whether it passed cross-validation. `meanings` is like score_meanings.csv.
    """
    persons = cohort_persons(scores.index, clinical, folder)
    analyses = []
    problems = []
    for read in cohort_outcomes(clinical, settings) if scores.size else []:
        try:
            analyses.append(analyze(scores, worded_outcome(read(), wording), folds, settings, persons, seed))
        except InputError as error:
            problems.append(f"An outcome was not analyzed: {error}. `vbiopsy survival` can redo this step alone.")
    result = write_outcomes(analyses, folder, settings, validated, meanings, wording)
    if not problems:
        return result
    notices = Section("Outcomes not analyzed", [Notice(problem) for problem in problems])
    return replace(result, sections=(*result.sections, notices), problems=tuple(problems))


def write_outcomes(
    analyses: Sequence[Analysis],
    folder: ResultsFolder,
    settings: SurvivalSettings,
    validated: pd.Series | None,
    meanings: pd.DataFrame | None,
    wording: Wording,
) -> OutcomeResult:
    verdicts = {} if validated is None else validated.map({True: "passed", False: "failed"}).to_dict()
    wording = wording.with_failed([score for score, verdict in verdicts.items() if verdict == "failed"])
    analyzed = {analyzed_of(analysis, wording): analysis for analysis in analyses}
    survival, binary = (
        _stacked([_score_rows(analysis, verdicts) for analysis in analyses if analysis.outcome.kind is kind])
        for kind in (Kind.SURVIVAL, Kind.BINARY)
    )
    survival = _with_meanings(survival, meanings)
    binary = _with_meanings(binary, meanings)
    left_out = _stacked([analysis.left_out.assign(outcome=analysis.outcome.name) for analysis in analyses])
    tables = {"survival.csv": survival, "binary_outcomes.csv": binary, "outcomes_left_out.csv": left_out}
    folder.write_tables(tables | cohort_tables(list(analyzed)))
    return OutcomeResult(
        survival,
        binary,
        left_out,
        sections=tuple(outcome_section(analysis, one, settings, wording) for one, analysis in analyzed.items()),
        analyzed=tuple(analyzed),
        briefs=tuple(words.brief(analysis, settings.fdr, wording) for analysis in analyses),
        paragraphs=tuple(words.methods(analysis, settings) for analysis in analyses),
        headline="\n".join(f"{one.title}. {words.finding(each, settings.fdr)}" for one, each in analyzed.items()),
    )


def cohort_persons(patients: pd.Index, clinical: pd.DataFrame, folder: ResultsFolder) -> pd.Series:
    stated = [read_study_persons(folder.path / "folds.csv"), clinical.get(person_column(clinical.columns) or PERSON)]
    return group_persons(patients, [column for column in stated if column is not None])


def cohort_outcomes(clinical: pd.DataFrame, settings: SurvivalSettings) -> list[Callable[[], Outcome]]:
    readers = [partial(read_binary, clinical, name, settings) for name in dict.fromkeys(settings.binary_outcomes)]
    if clinical.filter(["time", "event"]).notna().any(axis=None):
        readers.insert(0, partial(read_survival, clinical, COHORT_COLUMNS, settings))
    return list(readers)


def _score_rows(analysis: Analysis, verdicts: dict[str, str]) -> pd.DataFrame:
    rows = analysis.effects.scores.rename(columns={"name": "score"})
    rows.insert(rows.shape[1] - 1, "cross_validation", [verdicts.get(name, "not tested") for name in rows["score"]])
    if analysis.outcome.kind is Kind.SURVIVAL:
        return rows.drop(columns=["auroc", "auroc_low", "auroc_high"]).rename(columns={"ratio": "hazard_ratio"})
    rows.insert(0, "outcome", analysis.outcome.name)
    return rows.drop(columns="proportional_hazards_p").rename(columns={"ratio": "odds_ratio"})


def _with_meanings(effects: pd.DataFrame, meanings: pd.DataFrame | None) -> pd.DataFrame:
    """A ratio cannot be read without its score's direction."""
    if meanings is None or effects.empty or not meanings["score"].isin(effects["score"]).any():
        return effects
    return effects.join(meanings.set_index("score").filter(["meaning", "higher_means", "tissue"]), on="score")


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
