"""The patients of an outcome, as a paper describes them: their flow, their follow-up and their clinical model."""

import math
from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property

import pandas as pd

from vbiopsy.apps.outcomes.report.words import RATIO_NAMES, ratio_column
from vbiopsy.report.manuscript.characteristics import Characteristics
from vbiopsy.report.manuscript.checklist import Item, Statement, said
from vbiopsy.report.manuscript.flow import Flow, Step
from vbiopsy.report.manuscript.paper import Paper
from vbiopsy.report.manuscript.wording import Wording
from vbiopsy.report.page import Table
from vbiopsy.report.words import counted, format_number
from vbiopsy.stats.bootstrap import Estimate
from vbiopsy.stats.outcomes.analysis import NO_SCORES, NOT_IN_TABLE
from vbiopsy.stats.outcomes.clinical import Outcome
from vbiopsy.stats.outcomes.coding import read_categories
from vbiopsy.stats.outcomes.kaplan_meier import median_follow_up
from vbiopsy.stats.outcomes.sample import Kind
from vbiopsy.stats.settings import SurvivalSettings

CLINICAL_FILE, FOLLOW_UP_FILE = "clinical_model.csv", "follow_up.csv"
_CLINICAL_COLUMNS = ("n", "events", "ratio", "ci_low", "ci_high", "p", "proportional_hazards_p", "note")


@dataclass(frozen=True, eq=False)
class Analyzed:
    title: str
    outcome: Outcome
    patients: pd.Index
    left_out: pd.DataFrame
    """`patient, reason`"""
    clinical: pd.DataFrame
    """An `Effect` for each term of the clinical model."""

    @property
    def events(self) -> pd.Series:
        return self.outcome.event[self.patients].astype(bool)

    @cached_property
    def follow_up(self) -> Estimate | None:
        if self.outcome.kind is Kind.BINARY or self.patients.empty:
            return None
        return median_follow_up(self.outcome.time[self.patients].to_numpy(float), self.events.to_numpy())

    @property
    def follow_up_sentence(self) -> str:
        if self.follow_up is None:
            return ""
        if math.isnan(self.follow_up.value):
            return "The median follow-up cannot be estimated: too few patients were censored late."
        median, low, high = (_time(value) for value in astuple(self.follow_up))
        return f"The median follow-up was {f'{median} {self.outcome.time_unit}'.strip()} (95% CI {low} to {high})."

    def step(self, start: Step, among: Collection[str]) -> Step:
        """`among` are the patients of `start`."""
        firsts = self.left_out.drop_duplicates("patient")
        return start.next(self.title, firsts["reason"][firsts["patient"].isin(among)], int(self.events.sum()))

    def clinical_table(self, about: str) -> Table:
        effects = self.clinical
        columns = {"Covariate": effects["name"], **ratio_column(effects, self.outcome.kind), "p": effects["p"]}
        if self.outcome.kind is Kind.SURVIVAL:
            columns["PH p"] = effects["proportional_hazards_p"]
        if effects["note"].any():
            columns["Note"] = effects["note"]
        return Table(pd.DataFrame(columns), about, 30, CLINICAL_FILE)


def worded_outcome(outcome: Outcome, wording: Wording) -> Outcome:
    covariates, strata = wording.covariates(outcome.covariates), wording.covariates(outcome.strata)
    return replace(outcome, covariates=covariates, strata=strata, steps=wording.steps)


def cohort_tables(outcomes: Sequence[Analyzed]) -> dict[str, pd.DataFrame]:
    terms = [
        (one.outcome.name, row["name"], RATIO_NAMES[one.outcome.kind], *row[list(_CLINICAL_COLUMNS)])
        for one in outcomes
        for _, row in one.clinical.iterrows()
    ]
    times = [
        (one.outcome.name, len(one.patients), one.events.sum(), *astuple(one.follow_up), one.outcome.time_unit)
        for one in outcomes
        if one.follow_up
    ]
    return {
        CLINICAL_FILE: pd.DataFrame(terms, columns=["outcome", "term", "measure", *_CLINICAL_COLUMNS]),
        FOLLOW_UP_FILE: pd.DataFrame(times, columns=["outcome", "n", "events", "median", "ci_low", "ci_high", "unit"]),
    }


def outcome_paper(
    outcomes: Sequence[Analyzed],
    facts: pd.DataFrame,
    wording: Wording,
    settings: SurvivalSettings,
    methods: Sequence[Sequence[Statement]],
    answers: Sequence[Statement],
) -> Paper:
    """For a command that joined scores to a clinical table. The characteristics are of the first outcome's patients."""
    first = outcomes[0]
    reasons = first.left_out.drop_duplicates("patient").set_index("patient")["reason"]
    everyone = first.patients.union(reasons.index)
    unjoined = reasons[reasons.isin([NO_SCORES, NOT_IN_TABLE])]
    start = Step("Patients in either table", len(everyone))
    joined = start.next("With scores and clinical data", unjoined)
    analyses = [one.step(joined, everyone.difference(unjoined.index)) for one in outcomes]
    flow = Flow([start, joined] if len(unjoined) else [joined], analyses)

    name = wording.name(first.outcome.name)
    facts = facts.loc[first.patients]
    characteristics = Characteristics.of(facts, _groups(first, facts, wording), wording, settings)
    who = "The patients analyzed" if len(outcomes) == 1 else f"The patients analyzed for '{name}'"
    return Paper(flow, characteristics, who, methods, [*answers, *sample_statements(outcomes)])


def sample_statements(outcomes: Sequence[Analyzed]) -> list[Statement]:
    return [
        said(
            f"{one.title}: {counted(len(one.patients), 'patient')} with {counted(int(one.events.sum()), 'event')}. "
            "Neither class was resampled or weighted.",
            Item.SAMPLE_SIZE,
            Item.CLASS_IMBALANCE,
        )
        for one in outcomes
    ]


def _groups(analyzed: Analyzed, facts: pd.DataFrame, wording: Wording) -> pd.Series:
    """By the event, or by the outcome's values if the user has labelled them."""
    column, name = analyzed.outcome.name, wording.name(analyzed.outcome.name)
    if column in wording.settings.levels:
        return wording.shown(read_categories(facts[column])).cat.rename_categories(lambda label: f"{name}: {label}")
    if analyzed.outcome.kind is Kind.SURVIVAL:
        return analyzed.events.map({True: "Event", False: "No event"})
    return analyzed.events.map({True: f"{name}: yes", False: f"{name}: no"})


def _time(value: float) -> str:
    return "not reached" if math.isnan(value) else format_number(value, ",.0f" if value >= 100 else ".1f")
