"""The report's sections on a prognostic model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from vbiopsy.apps.outcomes.prognosis import plots, words
from vbiopsy.apps.outcomes.prognosis.participants import Participants
from vbiopsy.apps.outcomes.prognosis.saved import MODEL_FILE, PrognosticModel
from vbiopsy.apps.outcomes.prognosis.validation import ALL_SITES, SiteValidation, Validation
from vbiopsy.apps.outcomes.report.cohort import Analyzed, worded_outcome
from vbiopsy.apps.outcomes.report.plots import CURVE_LEGEND, kaplan_meier
from vbiopsy.apps.outcomes.report.section import left_out_table
from vbiopsy.apps.outcomes.report.words import RATIO_NAMES
from vbiopsy.core.tables import column_key
from vbiopsy.encoder.settings import FAILED_NOTE
from vbiopsy.report.accuracy import interval_column
from vbiopsy.report.manuscript.wording import Wording
from vbiopsy.report.page import Block, Notice, Plot, Section, Table, Text, Verdict
from vbiopsy.report.words import counted, interval_cell
from vbiopsy.stats.outcomes.association import clinical_effects
from vbiopsy.stats.outcomes.terms import per_step, sample_of
from vbiopsy.stats.prognosis.coding import Number
from vbiopsy.stats.prognosis.horizon import FEWEST_ON_A_SIDE
from vbiopsy.stats.prognosis.metrics import estimate_of
from vbiopsy.stats.prognosis.model import CLINICAL, COMBINED

RISK_GROUPS_FILE = "risk_groups.csv"
MOST_SCORES_LISTED = 20
LEAST_COEFFICIENT_LISTED = 0.005
_CHANGES = {"brier": "brier_change"} | {
    name: f"{name}_gain" for name in ("c_index", "auroc", "uno_c_index", "time_auc")
}


def validation_sections(validation: Validation, cautions: Sequence[str], follow_up: str) -> list[Section]:
    return [
        Section("Summary", summary(validation, cautions, Verdict, follow_up)),
        Section("Ranking patients", _ranking(validation)),
        Section("Risk groups", risk_groups(validation, "kaplan_meier", RISK_GROUPS_FILE)),
        Section("Calibration and use", [_calibration(validation), _decision_curve(validation)]),
    ]


def summary(
    validation: Validation, cautions: Sequence[str], opening: type[Text | Verdict], follow_up: str = ""
) -> list[Block]:
    sentences = opening(words.verdict(validation)), Text(f"{words.finding(validation)} {follow_up}".strip())
    return [*sentences, _performance_table(validation), *map(Notice, cautions)]


def risk_groups(validation: Validation, figure_name: str, file: str = "") -> list[Block]:
    groups = validation.figures["risk_groups"]
    by_when = words.horizon_words(validation)
    columns = {
        "Group": groups["group"],
        "Patients": groups["patients"],
        "Events": groups["events"],
        f"Predicted risk{by_when}": groups["predicted"],
        "Observed (95% CI)": interval_column(groups, "observed", form=".3f"),
    }
    model = words.shown_models(validation.participants)[-1]
    caption = f"Groups of the {model} model. Each patient's group was set by a model and cuts of other patients."
    table = Table(pd.DataFrame(columns), caption, file=file)
    if not validation.group_curves:
        return [table]
    figure = kaplan_meier("Predicted risk", validation.group_curves, validation.participants.outcome.time_unit)
    legend = f"Kaplan-Meier curves of the risk groups. {CURVE_LEGEND}"
    return [Plot.for_paper(figure_name, figure, validation.figures["kaplan_meier"], legend), table]


def analyzed_in(participants: Participants, wording: Wording, fits_clinical: bool) -> Analyzed:
    patients = participants.patients
    names = patients.scores.index
    covariates = patients.covariates if fits_clinical else patients.covariates.iloc[:, :0]
    # Before any labels, which would make a gap in a column of 0 and 1 count as the average and not as the median.
    covariates = covariates.fillna(covariates.select_dtypes(float).median())
    outcome = worded_outcome(replace(participants.outcome, covariates=covariates, strata=covariates[[]]), wording)
    effects = clinical_effects(sample_of(outcome, names, None))
    return Analyzed(words.title(participants, wording), outcome, names, participants.left_out, effects)


def site_figure(performance: pd.DataFrame, validation: Validation) -> pd.DataFrame:
    return performance[(performance["model"] == COMBINED) & (performance["metric"] == validation.metric)].dropna()


def sites_section(by_site: SiteValidation, validation: Validation) -> Section:
    blocks: list[Block] = [Text(words.sites_finding(by_site, validation))]
    if by_site.performance.empty:
        return Section("Sites held out", blocks)
    metric = words.METRIC_NAMES[validation.metric]
    numbers = site_figure(by_site.performance, validation)
    if len(numbers):
        caption = f"The {words.shown_models(validation.participants)[-1]} model at each site, fitted to the others."
        blocks.append(Plot.for_paper("sites", plots.ranking_plot(numbers["site"], numbers, metric), numbers, caption))
    rows = [
        {"Site": site, "Patients": patients, "Events": events} | _cells(own, validation.metric, validation)
        for (site, patients, events), own in by_site.performance.groupby(["site", "patients", "events"], sort=False)
    ]
    caption = f"{metric} (95% CI). A site with fewer than {FEWEST_ON_A_SIDE} events counts only in '{ALL_SITES}'."
    return Section("Sites held out", [*blocks, Table(pd.DataFrame(rows), caption)])


def model_section(coefficients: pd.DataFrame, model: PrognosticModel, analyzed: Analyzed, wording: Wording) -> Section:
    own = coefficients[(coefficients["model"] == COMBINED) & (coefficients["kind"] != "intercept")]
    scores = own[own["kind"] == "score"].sort_values("coefficient", key=np.abs, ascending=False, kind="stable")
    listed = scores[scores["coefficient"].abs() >= LEAST_COEFFICIENT_LISTED].head(MOST_SCORES_LISTED)
    terms = [] if len(analyzed.clinical) else list(_clinical_terms(own, model, wording))
    terms += zip(wording.scores(listed["term"]), listed["ratio"], strict=True)
    penalty = model.models.equations[COMBINED].penalty
    how = "an elastic net" if penalty and penalty.l1 else "a ridge"
    text = (
        f"{MODEL_FILE} holds the models that were fitted to all {counted(model.patients, 'training patient')}. The "
        f"combined one has {how}, which kept {len(scores)} of {counted(len(model.models.scores.names), 'score')}."
    )
    if len(scores) and listed.empty:
        text += " All are shrunk to almost nothing."
    caption = (
        f"The combined model's {'clinical terms and its ' if len(terms) > len(listed) else ''}largest scores, "
        "per standard deviation; coefficients.csv has every term. "
        "Penalized ratios have no intervals, and a score's place here is no evidence that it matters."
    )
    if listed["term"].isin(wording.failed).any():
        caption += f" {FAILED_NOTE}"
    table = pd.DataFrame(terms, columns=["Term", RATIO_NAMES[model.models.kind].capitalize()])
    blocks: list[Block] = [Text(text)]
    if len(analyzed.clinical):
        blocks.append(analyzed.clinical_table("The clinical model, fitted to all these patients without any score."))
    return Section("The model", [*blocks, *([Table(table, caption)] if terms else [])])


def _clinical_terms(own: pd.DataFrame, model: PrognosticModel, wording: Wording) -> Iterator[tuple[str, float]]:
    """A saved model's terms and ratios, those of numbers under the user's names and in their units."""
    spellings = {
        column_key(name): name for name in (*wording.settings.names, *wording.settings.divide, *wording.settings.per)
    }
    numbers = {each.name for each in model.models.covariates if isinstance(each, Number)}
    for term, ratio in own.loc[own["kind"] != "score", ["term", "ratio"]].itertuples(index=False):
        if term in numbers:
            column = spellings.get(column_key(term), term)
            step = wording.settings.per.get(column, 1)
            yield per_step(wording.name(column), step), ratio ** (step * wording.settings.divide.get(column, 1))
        else:
            yield term, ratio


def patient_blocks(participants: Participants, notes: Sequence[str]) -> list[Block]:
    outcome = participants.outcome
    blocks: list[Block] = [Text(" ".join([f"Coding of '{outcome.name}': {outcome.coding}.", *notes]))]
    if len(participants.left_out):
        blocks.append(left_out_table(participants.left_out, outcome))
    return blocks


def _performance_table(validation: Validation) -> Table:
    performance = validation.performance
    rows = [
        {"Measure": name} | _cells(performance, metric, validation)
        for metric, name in words.METRIC_NAMES.items()
        if (performance["metric"] == metric).any()
    ]
    caption = (
        "Held-out patients, with 95% intervals. For C and the areas, 0.5 is chance and 1 is perfect. A lower Brier "
        "score is better. The slope and the ratio should be 1; a slope below 1 means that the risks are too extreme."
    )
    if by_when := words.horizon_words(validation):
        caption += f" All but Harrell's C and the slope are for events{by_when}."
    return Table(pd.DataFrame(rows).fillna(""), caption)


def _cells(performance: pd.DataFrame, metric: str, validation: Validation) -> dict[str, str]:
    models = words.shown_models(validation.participants)
    form = ".3f" if metric in _CHANGES else ".2f"
    cells = {name.capitalize(): interval_cell(estimate_of(performance, name, metric), form) for name in models}
    if CLINICAL in models and metric in _CHANGES:
        change = estimate_of(performance, COMBINED, _CHANGES[metric])
        cells["Combined less clinical"] = interval_cell(change, form, signed=True)
    return cells


def _shown(validation: Validation, figure: str) -> pd.DataFrame:
    numbers = validation.figures[figure]
    return numbers[numbers["model"].isin(words.shown_models(validation.participants))]


def _ranking(validation: Validation) -> list[Block]:
    numbers = _shown(validation, "discrimination")
    figure = plots.ranking_plot(numbers["model"], numbers, words.METRIC_NAMES[validation.metric])
    caption = "The share of pairs of patients that each model ranks rightly."
    if len(numbers) > 1:
        caption += " Compare two models by their paired difference above, and not by the overlap of these intervals."
    blocks: list[Block] = [_plot("discrimination", figure, validation, caption)]
    if len(validation.figures.get("auc_over_time", ())):
        figure = plots.auc_plot(_shown(validation, "auc_over_time"), validation.participants.outcome.time_unit)
        caption = (
            "How well patients with the event by each time are told from the others, with pointwise 95% intervals."
        )
        blocks.append(_plot("auc_over_time", figure, validation, caption))
    return blocks


def _calibration(validation: Validation) -> Plot:
    figure = plots.calibration_plot(_shown(validation, "calibration"), words.horizon_words(validation))
    caption = "Patients grouped by predicted risk, with 95% intervals. True risks lie on the dashed line."
    return _plot("calibration", figure, validation, caption)


def _decision_curve(validation: Validation) -> Plot:
    numbers = validation.figures["decision_curve"][
        ["threshold", *words.shown_models(validation.participants), "everyone"]
    ]
    caption = (
        "Decision curve. A model is of use at a threshold where acting on the risks above it has more net benefit than "
        "acting on everyone or on nobody."
    )
    return _plot("decision_curve", plots.decision_plot(numbers, words.horizon_words(validation)), validation, caption)


def _plot(name: str, figure: Figure, validation: Validation, caption: str) -> Plot:
    return Plot.for_paper(name, figure, validation.figures[name], caption)
