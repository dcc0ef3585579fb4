"""An outcome analysis in words: its finding, its cautions and its methods."""

import numpy as np
import pandas as pd

from vbiopsy.core.errors import some_of
from vbiopsy.report.accuracy import estimates_in
from vbiopsy.report.manuscript.checklist import Item, Statement, said
from vbiopsy.report.manuscript.wording import Wording
from vbiopsy.report.words import counted, format_ratio, percent
from vbiopsy.stats.outcomes.analysis import NO_SCORES, Analysis
from vbiopsy.stats.outcomes.association import NOISE_SCORES
from vbiopsy.stats.outcomes.clinical import Outcome
from vbiopsy.stats.outcomes.persons import AVERAGED
from vbiopsy.stats.outcomes.sample import MIN_EVENTS, MIN_EVENTS_PER_COEFFICIENT, Kind
from vbiopsy.stats.outcomes.selection import read_conditions
from vbiopsy.stats.settings import SurvivalSettings

RATIO_NAMES = {Kind.SURVIVAL: "hazard ratio", Kind.BINARY: "odds ratio"}
CUTS = {2: "median", 3: "tertiles", 4: "quartiles"}
CHECK_LEVEL = 0.05


def title(outcome: Outcome, wording: Wording) -> str:
    name = wording.name(outcome.name)
    if outcome.kind is Kind.BINARY:
        return f"Outcome: {name}"
    return "Survival" if name.casefold() == "event" else f"Survival: {name}"


def subject_of(outcome: Outcome, wording: Wording) -> str:
    name = wording.name(outcome.name)
    if outcome.kind is Kind.BINARY:
        return name
    return "survival" if name.casefold() == "event" else f"survival ({name})"


def brief(analysis: Analysis, fdr: float, wording: Wording) -> str:
    """The finding for a first screen."""
    tested = analysis.effects.tested
    outcome = analysis.outcome
    subject = subject_of(outcome, wording)
    patients = f"{counted(len(analysis.sample.event), 'patient')} with {counted(analysis.sample.event.sum(), 'event')}"
    if tested.empty:
        return f"No score could be tested against {subject}, in {patients}."
    found = int((tested["q"] <= fdr).sum())
    adjusted = ", beyond the covariates" if outcome.covariates.shape[1] else ""
    text = (
        f"{found or 'None'} of {counted(len(tested), 'score')} {'were' if found > 1 else 'was'} associated with "
        f"{subject}{adjusted}, in {patients}."
    )
    if not found:
        return text
    ratio = format_ratio(estimates_in(tested, "ratio", "ci")[0])
    return f"{text} The clearest: {wording.score(tested['name'].iloc[0])}, {RATIO_NAMES[outcome.kind]} {ratio} per SD."


def ratio_column(effects: pd.DataFrame, kind: Kind) -> dict[str, object]:
    ratios = [format_ratio(ratio) for ratio in estimates_in(effects, "ratio", "ci")]
    return {f"{RATIO_NAMES[kind].capitalize()} (95% CI)": ratios}


def finding(analysis: Analysis, fdr: float) -> str:
    tested = analysis.effects.tested
    patients = len(analysis.sample.event)
    events = int(analysis.sample.event.sum())
    if tested.empty:
        reason = analysis.effects.scores["note"].mode()[0] if patients else "no patient has all that is needed"
        text = f"No {RATIO_NAMES[analysis.outcome.kind]} is given for {counted(patients, 'patient')}; {reason}."
    else:
        text = (
            f"Associated at a false discovery rate of {percent(fdr)}: {(tested['q'] <= fdr).sum()} of "
            f"{counted(len(tested), 'score')}, in {counted(patients, 'patient')} with {counted(events, 'event')}."
        )
    return " ".join([text, *left_out_sentences(analysis.left_out), *analysis.outcome.notes])


def left_out_sentences(left_out: pd.DataFrame) -> list[str]:
    sentences = []
    averaged = int((left_out["reason"] == AVERAGED).sum())
    if averaged:
        sentences.append(
            f"The scores of {counted(averaged, 'further row')} were averaged with those of the same person."
        )
    lost = left_out[~left_out["reason"].isin([NO_SCORES, AVERAGED])]
    if len(lost):
        reasons = (f"{reason}: {count}" for reason, count in lost["reason"].value_counts().items())
        patients = counted(lost["patient"].nunique(), "patient")
        sentences.append(f"Left out: {patients} with scores ({'; '.join(reasons)}).")
    return sentences


def cautions(analysis: Analysis, fdr: float) -> list[str]:
    effects = analysis.effects.scores
    tested = analysis.effects.tested
    covariates = analysis.effects.covariates
    if tested.empty:
        return []
    lines = [
        f"No ratio for {some_of(rows['name'])}; {note}."
        for note, rows in effects[effects["note"] != ""].groupby("note", sort=False)
    ][:5]
    drifting = tested[(tested["q"] <= fdr) & (tested["proportional_hazards_p"] < CHECK_LEVEL)]
    if len(drifting):
        lines.append(
            f"Hazards may not be proportional (p < {CHECK_LEVEL}) for {some_of(drifting['name'])}: "
            "read such a ratio as an average over the follow-up."
        )
    drifting = covariates[covariates["proportional_hazards_p"] < CHECK_LEVEL]
    if len(drifting):
        lines.append(
            f"In the clinical model, hazards may not be proportional for {'; '.join(drifting['name'])}. "
            "A covariate with few values can be given as a stratum instead."
        )
    if analysis.sample.event.all():
        lines.append("Every patient had the event, and none is censored. Check that the coding was read as you meant.")
    return lines


def methods(analysis: Analysis, settings: SurvivalSettings) -> list[Statement]:
    outcome = analysis.outcome
    sample = analysis.sample
    subject = f"'{outcome.name}' ({outcome.coding})"
    survival = outcome.kind is Kind.SURVIVAL
    if analysis.effects.tested.empty:
        text = (
            f"No {RATIO_NAMES[outcome.kind]} was estimated for {subject}; one requires a score that varies, a model "
            f"that converges, at least {MIN_EVENTS} events, and {MIN_EVENTS_PER_COEFFICIENT} for each coefficient."
        )
        return with_shared_methods([said(text)], outcome, settings)
    by_fold = len(np.unique(sample.fold)) > 1
    strata = [*outcome.strata.columns, "fold"] if by_fold else list(outcome.strata.columns)
    within = " within the fold whose model predicted it" if by_fold else ""
    adjusted = outcome.covariates.shape[1] > 0
    statements = [
        said(
            f"Each score was standardized{within} and related to {subject} "
            f"in its own {'Cox model (Efron ties)' if survival else 'logistic model'}"
            + (f", adjusted for {listed(list(outcome.covariates.columns))}" if adjusted else "")
            + (f", stratified by {listed(strata)}" if strata else "")
            + f", on the {len(sample.event)} patients with complete data.",
            Item.REFERENCE_STANDARD,
            Item.MISSING_DATA,
            Item.FEATURE_SCALING,
            Item.ALGORITHM,
            *((Item.CLINICAL_PREDICTORS, Item.CONFOUNDERS) if adjusted else ()),
        ),
        said(
            "Intervals (profile likelihood) and p-values both come from the likelihood-ratio test, and p-values were "
            "corrected by the Benjamini-Hochberg procedure at "
            f"{percent(settings.fdr)} over {counted(len(analysis.effects.tested), 'score')}.",
            Item.UNCERTAINTY,
        ),
        said(
            "Proportional hazards were checked by the Grambsch-Therneau test on the rank of time, and discrimination "
            f"measured by Harrell's C{' over pairs within strata' if strata else ''}."
            if survival
            else "Each score's unadjusted AUROC has a Wilson interval with DeLong's variance.",
            Item.METRICS,
        ),
    ]
    if analysis.effects.tested["c_index_corrected"].notna().any():
        text = (
            "The gain in concordance over the covariates alone was corrected for optimism by subtracting the "
            f"mean gain of {NOISE_SCORES} scores of pure noise."
        )
        statements.append(said(text, Item.COMPARISON_WITH_CLINICAL_MODELS))
    if (analysis.left_out["reason"] == AVERAGED).any():
        statements.append(said("Rows of one person counted once, with the mean of their scores."))
    if analysis.curves:
        text = (
            f"Kaplan-Meier curves divide patients at the score's {CUTS[settings.curve_groups]}"
            f"{' in each fold' if by_fold else ''}; no cut point was chosen on the outcome."
        )
        statements.append(said(text))
    return with_shared_methods(statements, outcome, settings)


def with_shared_methods(own: list[Statement], outcome: Outcome, settings: SurvivalSettings) -> list[Statement]:
    """Who was eligible comes before an analysis's own methods, and follow-up after."""
    conditions = [str(condition) for condition in read_conditions(settings.where)]
    eligible = f"Outcomes were analyzed in patients with {listed(conditions)}." if conditions else ""
    followed = "Median follow-up was estimated by the reverse Kaplan-Meier method."
    return [said(eligible, Item.ELIGIBILITY), *own, said(followed if outcome.kind is Kind.SURVIVAL else "")]


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
