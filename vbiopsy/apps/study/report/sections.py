"""A study's results as sections of the report."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from vbiopsy.apps.study.report.figures import MOST_IN_FOREST, agreement_figure, error_figure, scores_figure
from vbiopsy.apps.study.report.labels import CONFOUNDERS, PREDICTORS, ROUTES, SCALES, listed
from vbiopsy.encoder.evaluation import Evaluation
from vbiopsy.encoder.findings import Findings
from vbiopsy.encoder.scaling import varying_columns
from vbiopsy.encoder.settings import FAILED_NOTE, ValidationSettings
from vbiopsy.report.accuracy import interval_column
from vbiopsy.report.page import Block, Plot, Section, Table, Text
from vbiopsy.report.words import interval_cell, marked, percent, worded

_HEADINGS = {"target": "score", "r": "r (95% CI)", "r_slide": "r of real histology"}


def study_sections(findings: Findings, measured: pd.DataFrame, settings: ValidationSettings) -> tuple[Section, ...]:
    evaluation = findings.evaluation
    sections = []
    if evaluation is not None:
        sections.append(Section("Error against baselines", _errors(evaluation)))
        if evaluation.agreement["r"].notna().any():
            sections.append(Section("Agreement with real histology", _agreement(findings, evaluation, settings)))
    if not measured.empty:
        caption = "Virtual scores against measured values, within folds. The test is one-sided, for a positive r."
        blocks = [Table(_scores_table(measured, "score", findings.failed_scores), caption)]
        sections.append(Section("Agreement with measured values", blocks + _footnote(findings)))
    if findings.biopsies and findings.manifest.score_names:
        sections.append(Section("Uncertainty", _uncertainty(findings) + _footnote(findings)))
    if not findings.applied:
        sections.append(Section("Choices made inside each fold", [_choices(findings)]))
    return tuple(sections)


def _errors(evaluation: Evaluation) -> list[Block]:
    rows = [
        (PREDICTORS[name], interval_cell(error, "#.4g"), interval_cell(ratio, ".3f"))
        for (name, error), ratio in zip(evaluation.l1.items(), evaluation.l1_ratio.values(), strict=True)
    ]
    table = pd.DataFrame(rows, columns=["predictor", "L1 (95% CI)", "over the constant (95% CI)"])
    caption = (
        "A: lower is better, and 1 is no better than ignoring the MRI. B: an average is always closer to a patient "
        "than another patient is, so the constant, not the distance between patients, is the bar to clear. "
        "Lines are 95% bootstrap intervals over patients."
    )
    blocks: list[Block] = [
        Plot.of(error_figure(evaluation), caption),
        Table(table, f"Mean absolute error of held-out patients' histology features, in {SCALES[evaluation.scaling]}."),
    ]
    unknown = [name for name in CONFOUNDERS if name not in evaluation.l1]
    if evaluation.cross_validated and unknown:
        remedies = {"size": "validation.size_column names the size", "site": "a column named site gives the sites"}
        hints = "; ".join(remedies[name] for name in unknown)
        text = f"There is no baseline or adjustment for {listed(unknown)}: not given, or one value for all ({hints})."
        blocks.append(Text(text))
    return blocks


def _agreement(findings: Findings, evaluation: Evaluation, settings: ValidationSettings) -> list[Block]:
    failed = findings.failed_scores
    table = evaluation.agreement
    has_pack = findings.manifest.pack is not None
    meaning = (
        "A real score is a model's reading of the slide's mean features, not measured expression. A virtual score is "
        "the same model's reading of what was drawn."
        if has_pack
        else "No pack was used, so the scores are the histology table's own columns, and no tile was drawn."
    )
    chosen = f"The {MOST_IN_FOREST} scores with the smallest p; being the best of {len(table)}, their r is flattered. "
    caption = f"{chosen if len(table) > MOST_IN_FOREST else ''}Blue is significant at {percent(settings.fdr)} FDR."
    blocks: list[Block] = [Text(meaning), Plot.of(agreement_figure(table, failed), caption)]

    real = evaluation.real_scores.loc[:, varying_columns(evaluation.real_scores.to_numpy())]
    if real.shape[1] > 1:
        caption = "A: scores in one block carry the same information, and are not separate findings."
        if "direct" in evaluation.agreements:
            caption += " B: a score under the diagonal is better predicted by ridge straight from the radiomics."
        blocks.append(Plot.of(scores_figure(evaluation, real, failed), caption))
    names = ROUTES if has_pack else ROUTES | {"virtual": "Encoder"}
    routes = [
        (names[route], interval_cell(r, ".3f"), int(evaluation.agreements[route]["significant"].sum()))
        for route, r in evaluation.mean_r.items()
    ]
    columns = ["route", "mean r (95% CI)", "significant scores"]
    caption = "Each route to the scores. The bootstrap takes the fitted models as given, so its interval is no test."
    blocks.append(Table(pd.DataFrame(routes, columns=columns), caption))

    caption = "Every score. p is one-sided, and q is its Benjamini-Hochberg value."
    adjusted = evaluation.adjusted
    if adjusted is not None:
        table = table.assign(**{"adjusted r": adjusted.agreement["r"], "adjusted q": adjusted.agreement["q"]})
        caption += f" The adjustment is for {listed(adjusted.confounders)}."
    return [*blocks, Table(_scores_table(table.sort_values("p"), "target", failed), caption, 10), *_footnote(findings)]


def _uncertainty(findings: Findings) -> list[Block]:
    evaluation = findings.evaluation
    level = percent(findings.manifest.coverage)
    text = f"intervals.csv gives a conformal interval for each patient's scores, made to hold {level} of real scores."
    width = (findings.table("high") - findings.table("low")).median()
    table = pd.DataFrame({"score": width.index, "width of the interval": width.to_numpy()})
    caption = "Median width of each score's interval."
    if evaluation is not None and np.isfinite(evaluation.coverage):
        text += f" They held {evaluation.coverage:.1%} of the held-out patients' real scores."
        tail = (1 - findings.manifest.coverage) / 2
        spread = evaluation.real_scores.quantile(1 - tail) - evaluation.real_scores.quantile(tail)
        table[f"range of {level} of patients"] = spread.to_numpy()
        caption += " One that is as wide as the cohort's own range says little about a single patient."
    table = table.sort_values("score", key=lambda names: names.isin(findings.failed_scores), kind="stable")
    return [Text(text), Table(_scores_table(table, "score", findings.failed_scores), caption, 6)]


def _choices(findings: Findings) -> Table:
    table = pd.DataFrame([{"fold": fold} | one.model_dump() for fold, one in findings.choices.items()])
    if findings.manifest.pack is None:
        table = table.drop(columns="second_term_used")
    caption = "From each fold's training patients alone."
    if findings.manifest.encoder_settings["recipe"] == "tuned":
        caption += " Where the hidden layer did not help those held out inside the fold, the encoder stays at ridge."
    return Table(worded(table), caption)


def _scores_table(table: pd.DataFrame, column: str, failed: Collection[str]) -> pd.DataFrame:
    table = table.assign(**{column: [marked(name, failed) for name in table[column]]})
    if "ci_low" in table:
        table = table.assign(r=interval_column(table, "r", "ci", ".3f")).drop(columns=["ci_low", "ci_high"])
    return table.rename(columns=_HEADINGS)


def _footnote(findings: Findings) -> list[Block]:
    return [Text(FAILED_NOTE)] if findings.failed_scores else []
