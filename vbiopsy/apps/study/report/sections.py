"""A study's results as sections of the report."""

import numpy as np
import pandas as pd

from vbiopsy.apps.study.report.account import Account, ModelAccount
from vbiopsy.apps.study.report.figures import agreement_plot, clusters_plot, direct_plot, distance_plot, error_plot
from vbiopsy.apps.study.report.labels import CONFOUNDERS, PREDICTORS, ROUTES, SCALES, listed
from vbiopsy.apps.study.report.verdict import verdict
from vbiopsy.encoder.card_words import RANGE_TABLE
from vbiopsy.encoder.evaluation import Evaluation
from vbiopsy.encoder.scaling import varying_columns
from vbiopsy.encoder.settings import FAILED_NOTE
from vbiopsy.report.accuracy import interval_column
from vbiopsy.report.manuscript.checklist import Item, Statement, said
from vbiopsy.report.manuscript.wording import Wording
from vbiopsy.report.meanings import meanings_section
from vbiopsy.report.page import Block, Section, Table, Text
from vbiopsy.report.words import interval_cell, percent, worded

_HEADINGS = {"target": "score", "r": "r (95% CI)", "r_slide": "r of real histology"}


def result_sections(account: Account, wording: Wording) -> list[Section]:
    evaluation = account.evaluation
    sections = []
    if evaluation is not None:
        if evaluation.agreement["r"].notna().any():
            sections.append(Section("Agreement with real histology", _agreement(account, evaluation, wording)))
        sections.append(
            Section("Error against baselines", [Text(verdict(evaluation, account.fdr)), *_errors(evaluation)])
        )
    if not account.measured.empty:
        caption = "Virtual scores against measured values, within folds. The test is one-sided, for a positive r."
        table = Table(_scores_table(account.measured, "score", wording), caption, file="agreement_measured.csv")
        sections.append(Section("Agreement with measured values", [table, *_footnote(wording)]))
    return sections


def background_sections(account: Account, wording: Wording) -> list[Section]:
    """What helps to judge the results."""
    sections = []
    if account.persons and account.scores:
        sections.append(Section("Uncertainty", _uncertainty(account, wording) + _footnote(wording)))
    if len(account.meanings):
        sections.append(meanings_section(account.meanings, wording))
    model = account.model
    facts = [Text(f"{name}. {fact}") for name, fact in model.card.items()]
    choices = [] if model.applied else [_choices(model)]
    return [*sections, Section("The model's card", [*facts, Table(model.ranges, f"{RANGE_TABLE}.", 6), *choices])]


def study_answers(account: Account) -> list[Statement]:
    """For the checklist."""
    answers = [] if account.model.applied else [said("The folder model is the final model.", Item.SHARING_THE_MODEL)]
    if account.evaluation is not None:
        answers.append(said(verdict(account.evaluation, account.fdr), Item.PERFORMANCE, Item.RESULTS_OF_THE_COMPARISON))
    return answers


def _errors(evaluation: Evaluation) -> list[Block]:
    rows = [
        (PREDICTORS[name], interval_cell(error, "#.4g"), interval_cell(ratio, ".3f"))
        for (name, error), ratio in zip(evaluation.l1.items(), evaluation.l1_ratio.values(), strict=True)
    ]
    table = pd.DataFrame(rows, columns=["predictor", "L1 (95% CI)", "over the constant (95% CI)"])
    blocks: list[Block] = [
        error_plot(evaluation),
        distance_plot(evaluation),
        Table(table, f"Mean absolute error of held-out patients' histology features, in {SCALES[evaluation.scaling]}."),
    ]
    unknown = [name for name in CONFOUNDERS if name not in evaluation.l1]
    if evaluation.cross_validated and unknown:
        remedies = {"size": "validation.size_column names the size", "site": "a column named site gives the sites"}
        hints = "; ".join(remedies[name] for name in unknown)
        text = f"There is no baseline or adjustment for {listed(unknown)}: not given, or one value for all ({hints})."
        blocks.append(Text(text))
    return blocks


def _agreement(account: Account, evaluation: Evaluation, wording: Wording) -> list[Block]:
    table = evaluation.agreement
    has_pack = account.model.has_pack
    meaning = (
        "A real score is a model's reading of the slide's mean features, not measured expression. A virtual score is "
        "the same model's reading of what was drawn."
        if has_pack
        else "No pack was used, so the scores are the histology table's own columns, and no tile was drawn."
    )
    blocks: list[Block] = [Text(meaning), agreement_plot(evaluation, account.fdr, wording)]
    caption = "Every score. p is one-sided, and q is its Benjamini-Hochberg value."
    adjusted = evaluation.adjusted
    if adjusted is not None:
        table = table.assign(**{"adjusted r": adjusted.agreement["r"], "adjusted q": adjusted.agreement["q"]})
        caption += f" The adjustment is for {listed(adjusted.confounders)}."
    every_score = _scores_table(table.sort_values("p"), "target", wording)
    blocks += [Table(every_score, caption, 10, "agreement.csv"), *_footnote(wording)]

    real = evaluation.real_scores.loc[:, varying_columns(evaluation.real_scores.to_numpy())]
    if real.shape[1] > 1:
        blocks.append(clusters_plot(real, wording))
        if "direct" in evaluation.agreements:
            blocks.append(direct_plot(evaluation.agreement, evaluation.agreements["direct"]))
    names = ROUTES if has_pack else ROUTES | {"virtual": "Encoder"}
    routes = [
        (names[route], interval_cell(r, ".3f"), int(evaluation.agreements[route]["significant"].sum()))
        for route, r in evaluation.mean_r.items()
    ]
    columns = ["route", "mean r (95% CI)", "significant scores"]
    caption = "Each route to the scores. The bootstrap takes the fitted models as given, so its interval is no test."
    return [*blocks, Table(pd.DataFrame(routes, columns=columns), caption)]


def _uncertainty(account: Account, wording: Wording) -> list[Block]:
    evaluation = account.evaluation
    level = percent(account.model.coverage)
    text = f"intervals.csv gives a conformal interval for each patient's scores, made to hold {level} of real scores."
    table = account.widths.rename(columns={"width": "width of the interval"})
    caption = "Median width of each score's interval."
    if evaluation is not None and np.isfinite(evaluation.coverage):
        text += f" They held {evaluation.coverage:.1%} of the held-out patients' real scores."
        tail = (1 - account.model.coverage) / 2
        spread = evaluation.real_scores.quantile(1 - tail) - evaluation.real_scores.quantile(tail)
        table[f"range of {level} of patients"] = spread.to_numpy()
        caption += " One that is as wide as the cohort's own range says little about a single patient."
    table = table.sort_values("score", key=lambda names: names.isin(wording.failed), kind="stable")
    return [Text(text), Table(_scores_table(table, "score", wording), caption, 6)]


def _choices(model: ModelAccount) -> Table:
    table = pd.DataFrame([{"fold": fold} | one.model_dump() for fold, one in model.choices.items()])
    if not model.has_pack:
        table = table.drop(columns="second_term_used")
    caption = "Choices made inside each fold, from its training patients alone."
    if model.is_tuned:
        caption += " Where the hidden layer did not help those held out inside the fold, the encoder stays at ridge."
    return Table(worded(table), caption, in_order=True)


def _scores_table(table: pd.DataFrame, column: str, wording: Wording) -> pd.DataFrame:
    table = table.assign(**{column: wording.scores(table[column])})
    if "ci_low" in table:
        table = table.assign(r=interval_column(table, "r", "ci", ".3f")).drop(columns=["ci_low", "ci_high"])
    return table.rename(columns=_HEADINGS)


def _footnote(wording: Wording) -> list[Block]:
    return [Text(FAILED_NOTE)] if wording.failed else []
