"""An outcome analysis in words: its finding, its cautions and its methods."""

import numpy as np
import pandas as pd

from vbiopsy.core.errors import some_of
from vbiopsy.report.words import counted, percent
from vbiopsy.stats.outcomes.analysis import NO_SCORES, Analysis
from vbiopsy.stats.outcomes.association import NOISE_SCORES
from vbiopsy.stats.outcomes.persons import AVERAGED
from vbiopsy.stats.outcomes.sample import MIN_EVENTS, MIN_EVENTS_PER_COEFFICIENT, Kind
from vbiopsy.stats.settings import SurvivalSettings

RATIO_NAMES = {Kind.SURVIVAL: "hazard ratio", Kind.BINARY: "odds ratio"}
CUTS = {2: "median", 3: "tertiles", 4: "quartiles"}
CHECK_LEVEL = 0.05


def title(analysis: Analysis) -> str:
    name = analysis.outcome.name
    if analysis.outcome.kind is Kind.BINARY:
        return f"Outcome: {name}"
    return "Survival" if name.casefold() == "event" else f"Survival: {name}"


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


def methods(analysis: Analysis, settings: SurvivalSettings) -> str:
    outcome = analysis.outcome
    sample = analysis.sample
    subject = f"'{outcome.name}' ({outcome.coding})"
    if analysis.effects.tested.empty:
        return (
            f"No {RATIO_NAMES[outcome.kind]} was estimated for {subject}; one requires a score that varies, a model "
            f"that converges, at least {MIN_EVENTS} events, and {MIN_EVENTS_PER_COEFFICIENT} for each coefficient."
        )
    survival = outcome.kind is Kind.SURVIVAL
    by_fold = len(np.unique(sample.fold)) > 1
    strata = [*outcome.strata.columns, "fold"] if by_fold else list(outcome.strata.columns)
    within = " within the fold whose model predicted it" if by_fold else ""
    sentences = [
        f"Each score was standardized{within} and related to {subject} "
        f"in its own {'Cox model (Efron ties)' if survival else 'logistic model'}"
        + (f", adjusted for {listed(list(outcome.covariates.columns))}" if outcome.covariates.shape[1] else "")
        + (f", stratified by {listed(strata)}" if strata else "")
        + f", on the {len(sample.event)} patients with complete data.",
        "Intervals (profile likelihood) and p-values both come from the likelihood-ratio test, and p-values were "
        "corrected by the Benjamini-Hochberg procedure at "
        f"{percent(settings.fdr)} over {counted(len(analysis.effects.tested), 'score')}.",
    ]
    if survival:
        sentences.append(
            "Proportional hazards were checked by the Grambsch-Therneau test on the rank of time, and discrimination "
            f"measured by Harrell's C{' over pairs within strata' if strata else ''}."
        )
    else:
        sentences.append("Each score's unadjusted AUROC has a Wilson interval with DeLong's variance.")
    if analysis.effects.tested["c_index_corrected"].notna().any():
        sentences.append(
            "The gain in concordance over the covariates alone was corrected for optimism by subtracting the "
            f"mean gain of {NOISE_SCORES} scores of pure noise."
        )
    if (analysis.left_out["reason"] == AVERAGED).any():
        sentences.append("Rows of one person counted once, with the mean of their scores.")
    if analysis.curves:
        sentences.append(
            f"Kaplan-Meier curves divide patients at the score's {CUTS[settings.curve_groups]}"
            f"{' in each fold' if by_fold else ''}; no cut point was chosen on the outcome."
        )
    return " ".join(sentences)


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
