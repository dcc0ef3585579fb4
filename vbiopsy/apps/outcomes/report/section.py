"""The report's section for one survival or binary outcome."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import pandas as pd

from vbiopsy.apps.outcomes.report import words
from vbiopsy.apps.outcomes.report.plots import LEAST_P, Panel, forest, kaplan_meier
from vbiopsy.core.errors import some_of
from vbiopsy.encoder.settings import FAILED_NOTE
from vbiopsy.report.accuracy import estimates_in, interval_column
from vbiopsy.report.page import Block, Notice, Plot, Section, Table, Text
from vbiopsy.report.words import format_p, format_ratio, marked
from vbiopsy.stats.bootstrap import Estimate
from vbiopsy.stats.outcomes.analysis import Analysis
from vbiopsy.stats.outcomes.clinical import Outcome
from vbiopsy.stats.outcomes.sample import Kind
from vbiopsy.stats.settings import SurvivalSettings

FOREST_ROWS = 20


def outcome_section(analysis: Analysis, settings: SurvivalSettings, failed_scores: Collection[str]) -> Section:
    analysis = _marked(analysis, failed_scores)
    tested = analysis.effects.tested
    finding = words.finding(analysis, settings.fdr)
    blocks: list[Block] = [
        Notice(finding) if tested.empty else Text(finding),
        Text(f"Coding of '{analysis.outcome.name}': {analysis.outcome.coding}."),
        *map(Notice, words.cautions(analysis, settings.fdr)),
    ]
    footnote = f" {FAILED_NOTE}" if analysis.effects.scores["name"].str.endswith(" †").any() else ""
    if len(tested):
        blocks.append(_forest(analysis, settings, footnote))
    blocks.extend(_curves(analysis, settings))
    if len(tested):
        blocks.append(_score_table(analysis, footnote))
    if len(analysis.effects.covariates):
        blocks.append(_clinical_table(analysis))
    if len(analysis.left_out):
        blocks.append(left_out_table(analysis.left_out, analysis.outcome))
    return Section(words.title(analysis), blocks)


def _marked(analysis: Analysis, failed_scores: Collection[str]) -> Analysis:
    """Mark the names once, so that no sentence, plot or table can miss the mark."""
    scores = analysis.effects.scores
    return replace(
        analysis,
        effects=replace(
            analysis.effects, scores=scores.assign(name=scores["name"].apply(marked, failed=failed_scores))
        ),
        curves=tuple(replace(curves, score=marked(curves.score, failed_scores)) for curves in analysis.curves),
    )


def _forest(analysis: Analysis, settings: SurvivalSettings, footnote: str) -> Plot:
    tested = analysis.effects.tested
    ratio_name = words.RATIO_NAMES[analysis.outcome.kind]
    adjusted = "Adjusted" if analysis.outcome.covariates.shape[1] else "Unadjusted"
    caption = f"{adjusted} {ratio_name}s with 95% intervals, one model a score. Filled: q ≤ {settings.fdr:g}."
    if len(tested) > FOREST_ROWS:
        caption += f" These are the {FOREST_ROWS} of {len(tested)} with the smallest p, so their ratios are flattered."
    return Plot.of(forest(tested.head(FOREST_ROWS), ratio_name, settings.fdr), caption + footnote)


def _curves(analysis: Analysis, settings: SurvivalSettings) -> Iterator[Plot]:
    legend = "Bands are pointwise 95% intervals, and ticks are censored patients."
    unit = settings.time_unit or analysis.outcome.time_unit
    if analysis.cohort_curves:
        figure = kaplan_meier([Panel("All patients", analysis.cohort_curves)], unit)
        yield Plot.of(figure, f"Kaplan-Meier curve of the cohort. {legend}")
    effects = analysis.effects.tested.set_index("name")
    panels = []
    for drawn in analysis.curves:
        effect = effects.loc[drawn.score]
        ratio = format_ratio(Estimate(effect["ratio"], effect["ci_low"], effect["ci_high"]))
        tests = f"{format_p(effect['q'], 'q', LEAST_P)}; {format_p(drawn.logrank_p, 'log-rank p', LEAST_P)}"
        panels.append(Panel(drawn.score, drawn.curves, f"HR per SD {ratio}, {tests}"))
    caption = (
        f"Kaplan-Meier curves, cut at the score's {words.CUTS[settings.curve_groups]}. {legend} The curves and the "
        "log-rank p are not adjusted for covariates or for the number of scores."
    )
    if not settings.curves and len(effects) > len(panels):
        caption += f" The scores drawn have the smallest p of {len(effects)}: judge them by q."
    for start in range(0, len(panels), 2):
        row = panels[start : start + 2]
        footnote = f" {FAILED_NOTE}" if any(panel.title.endswith(" †") for panel in row) else ""
        yield Plot.of(kaplan_meier(row, unit), (caption if start == 0 else "As above.") + footnote)


def _ratio_column(effects: pd.DataFrame, kind: Kind) -> dict[str, object]:
    ratios = [format_ratio(ratio) for ratio in estimates_in(effects, "ratio", "ci")]
    return {f"{words.RATIO_NAMES[kind].capitalize()} (95% CI)": ratios}


def _score_table(analysis: Analysis, footnote: str) -> Table:
    tested = analysis.effects.tested
    kind = analysis.outcome.kind
    columns = {"Score": tested["name"], "n": tested["n"], **_ratio_column(tested, kind)}
    columns |= {"p": tested["p"], "q": tested["q"]}
    caption = "Every score that has a ratio, per standard deviation, smallest likelihood-ratio p first."
    if kind is Kind.SURVIVAL:
        columns |= {"PH p": tested["proportional_hazards_p"], "C": tested["c_index"]}
        caption += " PH p tests proportional hazards. C is measured on the patients that the model was fitted to."
    else:
        columns["AUROC (95% CI)"] = interval_column(tested, "auroc")
        caption += " The AUROC is of the score alone: below 0.5, lower scores go with the outcome."
    if tested["c_index_corrected"].notna().any():
        columns |= {
            "C" if kind is Kind.SURVIVAL else "C, full model": tested["c_index"],
            "C, clinical": tested["c_index_clinical"],
            "Gain": tested["c_index_gain_apparent"].round(3),
            "Gain, corrected": tested["c_index_gain_corrected"].round(3),
        }
        caption += (
            " Gain is C less that of the covariates alone, and tends to flatter; the corrected gain is what is left"
            " after taking off the mean gain of pure noise. Neither allows for picking the best of many scores."
        )
    return Table(pd.DataFrame(columns), caption + footnote, shown=10)


def _clinical_table(analysis: Analysis) -> Table:
    effects = analysis.effects.covariates
    kind = analysis.outcome.kind
    columns = {"Covariate": effects["name"], **_ratio_column(effects, kind), "p": effects["p"]}
    if kind is Kind.SURVIVAL:
        columns["PH p"] = effects["proportional_hazards_p"]
    if effects["note"].any():
        columns["Note"] = effects["note"]
    return Table(pd.DataFrame(columns), "The clinical model: the covariates together, without any score.")


def left_out_table(left_out: pd.DataFrame, outcome: Outcome) -> Table:
    rows = [
        (reason, len(patients), int(outcome.event.reindex(patients).sum()), some_of(patients, 3))
        for reason, patients in left_out.groupby("reason", sort=False)["patient"]
    ]
    return Table(
        pd.DataFrame(rows, columns=["Reason", "Patients", "Known events", "Who"]),
        "Patients left out of this analysis; one may have several reasons. outcomes_left_out.csv lists them all.",
    )
