"""A prognostic model in words: its verdict, its cautions and its methods."""

from vbiopsy.apps.outcomes.prognosis.participants import Participants
from vbiopsy.apps.outcomes.prognosis.saved import PrognosticModel
from vbiopsy.apps.outcomes.prognosis.validation import ALL_SITES, SiteValidation, Validation
from vbiopsy.apps.outcomes.report.words import CUTS, left_out_sentences, listed
from vbiopsy.core.errors import some_of
from vbiopsy.report.manuscript.checklist import Item, Statement, said
from vbiopsy.report.manuscript.wording import Wording
from vbiopsy.report.words import counted, percent, with_interval
from vbiopsy.stats.outcomes.sample import Kind
from vbiopsy.stats.prognosis.coding import CLIPPED_SHARE, FEWEST_FOR_A_LEVEL
from vbiopsy.stats.prognosis.metrics import estimate_of
from vbiopsy.stats.prognosis.model import CLINICAL, COMBINED, MODELS, SCORES
from vbiopsy.stats.prognosis.tuning import LASSO_SHARE, MOST_COMPONENTS
from vbiopsy.stats.prognosis.validation import Validator

METRIC_NAMES = {
    "c_index": "Harrell's C",
    "auroc": "AUROC",
    "uno_c_index": "Uno's C",
    "time_auc": "Time-dependent AUC",
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
    "observed_to_expected": "Observed / expected",
}
EVENTS_FOR_PRECISION = 100
MOSTLY_OUT_OF_RANGE = 0.25


def title(participants: Participants, wording: Wording) -> str:
    name = wording.name(participants.outcome.name)
    return "Prognostic model" if name.casefold() == "event" else f"Prognostic model: {name}"


def shown_models(participants: Participants) -> tuple[str, ...]:
    """Without covariates, the clinical model gives everyone one risk, and the combined model is that of the scores."""
    return MODELS if participants.patients.covariates.shape[1] else (SCORES,)


def horizon_words(validation: Validation) -> str:
    """As in `risk by 5 years`; empty for a binary outcome."""
    if validation.participants.kind is Kind.BINARY:
        return ""
    unit = validation.participants.outcome.time_unit
    return f" by {validation.horizon:g} {unit}" if unit else f" by time {validation.horizon:g}"


def verdict(validation: Validation) -> str:
    if CLINICAL not in shown_models(validation.participants):
        limit = " No covariate was named, so this does not say whether they add to what is known in the clinic."
    else:
        is_open = validation.gain.low <= 0 <= validation.gain.high
        limit = " A model of more patients might still find something." if is_open else ""
    return brief(validation) + limit


def brief(validation: Validation, scores: str = "The scores") -> str:
    metric = METRIC_NAMES[validation.metric]
    if CLINICAL not in shown_models(validation.participants):
        alone = estimate_of(validation.performance, SCORES, validation.metric)
        claim = "predict the outcome" if alone.low > 0.5 else "are not shown to predict the outcome"
        return f"{scores} {claim} better than chance: {metric} is {with_interval(alone)}."
    gain = validation.gain
    change = with_interval(gain, signed=True)
    if gain.low > 0:
        return f"{scores} add to the clinical model: {metric} rises by {change}."
    if gain.high < 0:
        return f"{scores} add nothing to the clinical model, and make it worse: {metric} changes by {change}."
    return f"{scores} add nothing to the clinical model that these patients can show: {metric} changes by {change}."


def finding(validation: Validation) -> str:
    participants = validation.participants
    outcomes = participants.patients.outcomes
    values = (
        f"{name} {with_interval(estimate_of(validation.performance, name, validation.metric))}"
        for name in shown_models(participants)
    )
    text = (
        f"{METRIC_NAMES[validation.metric]} in {counted(len(outcomes), 'held-out patient')} with "
        f"{counted(int(outcomes.event.sum()), 'event')}: {'; '.join(values)}."
    )
    return " ".join([text, *left_out_sentences(participants.left_out), *participants.outcome.notes])


def sites_finding(by_site: SiteValidation, validation: Validation) -> str:
    if by_site.performance.empty:
        return " ".join(by_site.notes)
    pooled = by_site.performance[by_site.performance["site"] == ALL_SITES]
    text = (
        f"In {counted(pooled['patients'].iloc[0], 'patient')} whose site was held out, "
        f"{METRIC_NAMES[validation.metric]} within sites is "
        f"{with_interval(estimate_of(pooled, COMBINED, validation.metric))}"
    )
    if CLINICAL in shown_models(validation.participants):
        gain = estimate_of(pooled, COMBINED, f"{validation.metric}_gain")
        text += f" for the combined model, which differs from the clinical one by {with_interval(gain, signed=True)}"
    return " ".join([f"{text}.", *by_site.notes])


def cautions(validation: Validation) -> list[str]:
    patients = validation.participants.patients
    lines = []
    if patients.outcomes.informative < EVENTS_FOR_PRECISION:
        lines.append(
            f"With {patients.outcomes.in_words}, only a large gain can be found, and calibration is judged roughly."
        )
    if patients.outcomes.event.all():
        lines.append("Every patient had the event, and none is censored. Check that the coding was read as you meant.")
    gaps = patients.covariates.isna().sum()
    if gaps.any():
        counts = (f"'{name}' for {count}" for name, count in gaps[gaps > 0].items())
        lines.append(f"Missing covariates were filled in from the training patients: {', '.join(counts)}.")
    return lines


def outside_cautions(validation: Validation, model: PrognosticModel) -> list[str]:
    patients = validation.participants.patients
    lines = []
    shares = model.models.scores.share_out_of_range(patients.scores)
    if len(shifted := shares.index[shares > MOSTLY_OUT_OF_RANGE]):
        lines.append(
            f"For {len(shifted)} of the model's {counted(len(shares), 'score')} ({some_of(shifted, 3)}), more than "
            f"{percent(MOSTLY_OUT_OF_RANGE)} of these patients are missing or outside the range that it was fitted to. "
            "Check that the scores were made in the same way."
        )
    if validation.participants.outcome.name.casefold() != model.outcome.casefold():
        lines.append(
            f"The model was fitted to '{model.outcome}', and is tested on '{validation.participants.outcome.name}'."
        )
    return lines


def development_methods(
    validation: Validation, validator: Validator, wording: Wording, *, by_site: bool = False
) -> list[Statement]:
    participants = validation.participants
    patients = participants.patients
    settings = validator.settings
    family = "Cox models (Efron ties, Breslow baseline)" if participants.kind is Kind.SURVIVAL else "Logistic models"
    scores = counted(patients.scores.shape[1], "score")
    factors = [wording.name(name) for name in patients.covariates.columns]
    terms = f"from clinical factors ({listed(factors)}), from {scores}, and from both" if factors else f"from {scores}"
    compared = (Item.CLINICAL_PREDICTORS, Item.CONFOUNDERS, Item.COMPARISON_WITH_CLINICAL_MODELS) if factors else ()
    statements = [
        said(
            f"{family} of {_subject(participants)} were built {terms}.",
            Item.REFERENCE_STANDARD,
            Item.ALGORITHM,
            *compared,
        ),
        said(
            f"The scores were penalized either by a ridge on at most {MOST_COMPONENTS} principal components or by a "
            f"relaxed elastic net (mixing {LASSO_SHARE:g}); the kind and strength with the best held-out likelihood in "
            f"{settings.inner_folds} inner folds were used.",
            Item.DIMENSION_REDUCTION,
            Item.TRAINING_AND_TUNING,
            Item.MODEL_SELECTION,
        ),
        said(
            f"Scores were clipped at their outer {percent(CLIPPED_SHARE)} and standardized; gaps were set to the mean.",
            Item.FEATURE_SCALING,
            Item.MISSING_DATA,
        ),
    ]
    if patients.sources is not None and patients.sources.any():
        statements.append(said("They were centered within the fold whose model had made them.", Item.FEATURE_SCALING))
    if factors:
        text = (
            "Clinical terms were not penalized. Missing numbers were set to the median, and missing categories and "
            f"those of fewer than {FEWEST_FOR_A_LEVEL} patients to the average of the others."
        )
        statements.append(said(text, Item.MISSING_DATA))
    statements += [
        said(
            f"All of this, and the cuts of the risk groups at the {CUTS[validator.groups]}, was done within the "
            f"training patients of {settings.outer_folds}-fold cross-validation by person, with "
            f"{counted(settings.repeats, 'repeat')} (seed {validator.seed}).",
            Item.DATA_SPLIT,
            Item.TESTING_TECHNIQUE,
        ),
        said(_measures(validation), Item.METRICS),
        said(
            "Patients were compared only within a fold. The 95% intervals use the influence-function variance of one "
            "repeat, doubled because the folds share training patients.",
            Item.UNCERTAINTY,
            *((Item.STATISTICAL_COMPARISON,) if factors else ()),
        ),
    ]
    if by_site:
        statements.append(said("The same was done with each site as the held-out fold.", Item.TESTING_TECHNIQUE))
    return statements


def outside_methods(validation: Validation, model: PrognosticModel) -> list[Statement]:
    applied = (
        f"Models that had been fitted to {counted(model.patients, 'other patient')} with "
        f"{counted(model.events, 'event')} were applied unchanged, with their own coding, baseline risk and risk "
        f"groups, and tested on {_subject(validation.participants)}."
    )
    return [
        said(applied, Item.DATA_SPLIT, Item.REFERENCE_STANDARD, Item.TESTING_TECHNIQUE),
        said(_measures(validation), Item.METRICS),
        said("The 95% intervals use the influence-function variance.", Item.UNCERTAINTY),
    ]


def answers(validation: Validation) -> list[Statement]:
    """Its results, for the checklist."""
    compared = CLINICAL in shown_models(validation.participants)
    return [
        said(finding(validation), Item.PERFORMANCE),
        said(verdict(validation), Item.RESULTS_OF_THE_COMPARISON if compared else Item.PERFORMANCE),
    ]


def _subject(participants: Participants) -> str:
    outcome = participants.outcome
    return f"'{outcome.name}' ({outcome.coding}) in {counted(len(participants.patients), 'patient')}"


def _measures(validation: Validation) -> str:
    shared = "the Brier score, the ratio of observed to expected events and the net benefit"
    if validation.participants.kind is Kind.BINARY:
        return f"They were judged by the AUROC, the calibration slope, {shared}."
    return (
        f"They were judged by Harrell's C and the calibration slope and, for events{horizon_words(validation)}, by "
        f"Uno's C, the cumulative/dynamic AUC, {shared}, with Kaplan-Meier weights for censoring."
    )
