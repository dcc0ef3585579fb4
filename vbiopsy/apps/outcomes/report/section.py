"""The report's section for one survival or binary outcome."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import pandas as pd

from vbiopsy.apps.outcomes.report import words
from vbiopsy.apps.outcomes.report.cohort import Analyzed
from vbiopsy.apps.outcomes.report.plots import CURVE_LEGEND, LEAST_P, curve_numbers, forest, kaplan_meier
from vbiopsy.core.errors import some_of
from vbiopsy.core.files import readable_stems
from vbiopsy.core.tables import column_key
from vbiopsy.encoder.settings import FAILED_NOTE
from vbiopsy.report.accuracy import interval_column
from vbiopsy.report.manuscript.wording import Wording
from vbiopsy.report.page import Block, Notice, Plot, Section, Table, Text
from vbiopsy.report.words import MISSING, format_p, format_ratio
from vbiopsy.stats.bootstrap import Estimate
from vbiopsy.stats.outcomes.analysis import Analysis
from vbiopsy.stats.outcomes.clinical import Outcome
from vbiopsy.stats.outcomes.sample import Kind
from vbiopsy.stats.settings import SurvivalSettings

FOREST_ROWS = 20


def analyzed_of(analysis: Analysis, wording: Wording) -> Analyzed:
    title = words.title(analysis.outcome, wording)
    patients = analysis.sample.covariates.index
    return Analyzed(title, analysis.outcome, patients, analysis.left_out, analysis.effects.covariates)


def outcome_section(analysis: Analysis, analyzed: Analyzed, settings: SurvivalSettings, wording: Wording) -> Section:
    analysis = _named(analysis, wording)
    tested = analysis.effects.tested
    finding = f"{words.finding(analysis, settings.fdr)} {analyzed.follow_up_sentence}".strip()
    blocks: list[Block] = [
        Notice(finding) if tested.empty else Text(finding),
        Text(f"Coding of '{analysis.outcome.name}': {analysis.outcome.coding}."),
        *map(Notice, words.cautions(analysis, settings.fdr)),
    ]
    if len(tested):
        blocks.append(_forest(analysis, settings, wording))
    blocks.extend(_curves(analysis, settings, wording))
    if len(tested):
        blocks.append(_score_table(analysis, _footnote(tested["score"], wording)))
    if len(analyzed.clinical):
        blocks.append(analyzed.clinical_table("The clinical model: the covariates together, without any score."))
    if len(analysis.left_out):
        blocks.append(left_out_table(analysis.left_out, analysis.outcome))
    return Section(analyzed.title, blocks)


def _named(analysis: Analysis, wording: Wording) -> Analysis:
    """Name and mark the scores once, so that no sentence, plot or table can miss it. `score` keeps the true name."""
    scores = analysis.effects.scores
    named = scores.assign(score=scores["name"], name=wording.scores(scores["name"]))
    return replace(analysis, effects=replace(analysis.effects, scores=named))


def _footnote(scores: Iterable[str], wording: Wording) -> str:
    return "" if wording.failed.isdisjoint(scores) else f" {FAILED_NOTE}"


def _forest(analysis: Analysis, settings: SurvivalSettings, wording: Wording) -> Plot:
    tested = analysis.effects.tested
    outcome = analysis.outcome
    shown = wording.chosen(tested, "score", FOREST_ROWS)
    ratio_name = words.RATIO_NAMES[outcome.kind]
    adjusted = "Adjusted" if outcome.covariates.shape[1] else "Unadjusted"
    caption = f"{adjusted} {ratio_name}s with 95% intervals, one model a score. Filled: q ≤ {settings.fdr:g}."
    caption += wording.choice_note(shown["score"], len(tested), "their ratios are")
    others = [name for name in settings.binary_outcomes if column_key(name) != column_key(outcome.name)]
    stem = readable_stems([outcome.name, *others])[outcome.name]
    name = "hazard_ratios" if outcome.kind is Kind.SURVIVAL else f"odds_ratios_{stem}"
    numbers = shown[["score", "name", "n", "events", "ratio", "ci_low", "ci_high", "p", "q"]]
    figure = forest(shown, ratio_name, settings.fdr)
    return Plot.for_paper(
        name, figure, numbers.rename(columns={"name": "label"}), caption + _footnote(shown["score"], wording)
    )


def _curves(analysis: Analysis, settings: SurvivalSettings, wording: Wording) -> Iterator[Plot]:
    unit = analysis.outcome.time_unit
    if curves := analysis.cohort_curves:
        figure = kaplan_meier("All patients", curves, unit)
        yield Plot.for_paper("kaplan_meier", figure, curve_numbers(curves), f"The whole cohort. {CURVE_LEGEND}")
    effects = analysis.effects.tested.set_index("score")
    caption = (
        f"Kaplan-Meier curves, cut at the score's {words.CUTS[settings.curve_groups]}. {CURVE_LEGEND} The curves and "
        "the log-rank p are not adjusted for covariates or for the number of scores."
    )
    if not settings.curves and len(effects) > len(analysis.curves):
        caption += f" The scores drawn have the smallest p of {len(effects)}: judge them by q."
    ratio_name = "Adjusted HR" if analysis.outcome.covariates.shape[1] else "HR"
    stems = readable_stems([drawn.score for drawn in analysis.curves])
    for drawn in analysis.curves:
        effect = effects.loc[drawn.score]
        ratio = format_ratio(Estimate(effect["ratio"], effect["ci_low"], effect["ci_high"]))
        tests = f"{format_p(effect['q'], 'q', LEAST_P)}; {format_p(drawn.logrank_p, 'log-rank p', LEAST_P)}"
        figure = kaplan_meier(effect["name"], drawn.curves, unit, [f"{ratio_name} per SD {ratio}", tests])
        numbers = curve_numbers(drawn.curves).assign(logrank_p=drawn.logrank_p)
        yield Plot.for_paper(
            f"kaplan_meier_{stems[drawn.score]}", figure, numbers, caption + _footnote([drawn.score], wording)
        )
        caption = "As in the figure before."


def _score_table(analysis: Analysis, footnote: str) -> Table:
    tested = analysis.effects.tested
    kind = analysis.outcome.kind
    columns = {"Score": tested["name"], "n": tested["n"], **words.ratio_column(tested, kind)}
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
    file = "survival.csv" if kind is Kind.SURVIVAL else "binary_outcomes.csv"
    return Table(pd.DataFrame(columns), caption + footnote, 10, file)


def left_out_table(left_out: pd.DataFrame, outcome: Outcome) -> Table:
    def events(patients: pd.Series) -> str:
        """The outcomes of those who fail --where are not read."""
        return (
            MISSING if patients.isin(list(outcome.excluded)).all() else f"{outcome.event.reindex(patients).sum():,.0f}"
        )

    rows = [
        (reason, len(patients), events(patients), some_of(patients, 3))
        for reason, patients in left_out.groupby("reason", sort=False)["patient"]
    ]
    return Table(
        pd.DataFrame(rows, columns=["Reason", "Patients", "Known events", "Who"]),
        "Patients left out of this analysis; one may have several reasons. outcomes_left_out.csv lists them all.",
    )
