"""The report's first screen."""

from collections.abc import Iterable, Sequence

import pandas as pd

from vbiopsy.apps.study.report.account import Account
from vbiopsy.apps.study.report.cohort import COMPARED
from vbiopsy.apps.study.report.labels import listed
from vbiopsy.apps.study.report.verdict import answer, scores_finding
from vbiopsy.encoder.evaluation import Evaluation
from vbiopsy.report.accuracy import interval_column
from vbiopsy.report.manuscript.flow import Flow
from vbiopsy.report.manuscript.wording import Wording
from vbiopsy.report.meanings import failed_note
from vbiopsy.report.packs import SIMULATED_MODEL
from vbiopsy.report.page import Beside, Block, Cards, Notice, Section, Table, Text, Verdict
from vbiopsy.report.words import counted, format_number, percent

BEST_SCORES = 5


def summary_section(
    account: Account, flow: Flow, wording: Wording, outcomes: Sequence[str] = (), example: Cards | None = None
) -> Section:
    """`outcomes` are sentences on what the scores told of survival and the like."""
    evaluation = account.evaluation
    model = account.model
    blocks: list[Block] = [Notice(SIMULATED_MODEL)] if model.applied and model.simulated else []
    blocks += [Verdict(_verdict(account)), Text(_counts(flow))]
    if further := " ".join(filter(None, [_measured(account, wording), *outcomes])):
        blocks.append(Text(further))
    best = [_best_scores(evaluation, account, wording)] if evaluation and evaluation.agreement["r"].count() else []
    blocks += [Beside(best, [example])] if best and example else [*best, *filter(None, [example])]
    shown = [further, *(name for table in best for name in table.frame["Score"])]
    blocks += failed_note([*shown, *(line for card in example.cards for line in card.lines)] if example else shown)
    return Section("Summary", [*blocks, *map(Notice, account.notes)])


def ranked_scores(account: Account) -> list[str]:
    """The best first: those that passed cross-validation before those that failed, and then by p."""
    names = account.scores
    if account.evaluation is not None:
        names = list(account.evaluation.agreement.sort_values(["p", "target"])["target"])
    return sorted(names, key=lambda name: name in account.failed_scores)


def _verdict(account: Account) -> str:
    if account.evaluation is not None:
        tested = "A saved model was tested on new patients. " if account.model.applied else ""
        return f"{tested}{answer(account.evaluation)} {scores_finding(account.evaluation)}".strip()
    passed = len(account.scores) - len(account.failed_scores)
    earlier = f" In the model's own patients, {passed} of {counted(len(account.scores), 'score')} agreed with it."
    return f"This cohort cannot show whether the MRI told anything about its histology.{earlier * bool(account.scores)}"


def _counts(flow: Flow) -> str:
    start, predicted = flow.steps
    text = f"Every patient got a result, {start.patients:,} in all"
    if predicted.left_out:
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in predicted.left_out.items())
        text = (
            f"Of {counted(start.patients, 'patient')}, {predicted.patients:,} got a result and "
            f"{start.patients - predicted.patients:,} did not ({reasons})"
        )
    return " ".join(
        [f"{text}.", *(f"{step.label}: {step.patients:,}." for step in flow.analyses if step.label == COMPARED)]
    )


def _measured(account: Account, wording: Wording) -> str:
    table = account.measured
    if table.empty:
        return ""
    agreed = table[table["significant"]].sort_values("p")
    text = f"{len(agreed) or 'None'} of {counted(len(table), 'score')} agreed with values measured in the patients"
    if agreed.empty:
        return f"{text}."
    return f"{text}; the best was {wording.score(agreed['score'].iloc[0])} (r = {format_number(agreed['r'].iloc[0])})."


def _best_scores(evaluation: Evaluation, account: Account, wording: Wording) -> Table:
    table = evaluation.agreement
    best = table.dropna(subset="r").sort_values(["p", "target"]).head(BEST_SCORES)
    columns = {"Score": wording.scores(best["target"]), "r (95% CI)": _starred(interval_column(best, "r", "ci"), best)}
    caption = "Virtual against real histology"
    if len(best) < len(table):
        caption = f"The best {len(best)} of {len(table)} scores against real histology, which flatters them"
    if evaluation.adjusted is not None:
        adjusted = evaluation.adjusted.agreement.loc[best.index]
        columns["Adjusted"] = _starred(map(format_number, adjusted["r"]), adjusted)
        caption += f". Adjusted is for {listed(evaluation.adjusted.confounders)}"
    return Table(pd.DataFrame(columns), f"{caption}. * Significant at {percent(account.fdr)} FDR.")


def _starred(cells: Iterable[str], rows: pd.DataFrame) -> list[str]:
    return [f"{cell}*" if significant else cell for cell, significant in zip(cells, rows["significant"], strict=True)]
