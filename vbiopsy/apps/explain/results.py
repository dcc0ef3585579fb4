"""How every explanation ends: its tables, its page and its result."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from vbiopsy.apps.explain.methods.predictors import Predictor
from vbiopsy.apps.explain.sheets import SHEET_OUTPUTS, WrittenSheets
from vbiopsy.packs.pack import Pack
from vbiopsy.packs.scores import score_table
from vbiopsy.report.meanings import meanings_section
from vbiopsy.report.packs import input_section, pack_notices
from vbiopsy.report.page import Section
from vbiopsy.runs.results import Result, Results
from vbiopsy.runs.status import Status, failures_among, status_table

SUMMARY_FILE = "summary.csv"
OUTPUTS = (*SHEET_OUTPUTS, SUMMARY_FILE)


@dataclass(frozen=True, eq=False)
class Explanation(Result):
    steps: pd.DataFrame
    """As in steps.csv: a row for each drawn tile, with its file and scores."""
    summary: pd.DataFrame
    """As in summary.csv, whose columns depend on the command."""


@dataclass(frozen=True)
class Page:
    title: str
    headline: str
    sections: Sequence[Section]
    statuses: Sequence[Status]
    notes: Sequence[str] = ()
    notices: Sequence[str] = ()


def conclude(
    folder: Results,
    pack: Pack,
    predictors: Sequence[Predictor],
    written: WrittenSheets,
    summary: pd.DataFrame,
    page: Page,
) -> Explanation:
    folder.write_table(SUMMARY_FILE, summary)
    own = [*dict.fromkeys(predictor.notice for predictor in predictors if predictor.notice), *page.notices]
    scores = [pack.scores[one.name] for one in predictors if one.reads == "features" and one.name in pack.scores]
    meanings = [meanings_section(score_table(scores))] if scores else []
    sections = [*page.sections, *meanings, input_section(pack, status_table(page.statuses), page.notes)]
    folder.finish(page.title, sections, [*pack_notices(pack.manifest), *own], page.statuses)
    headline = " ".join([page.headline, *own])
    return Explanation(folder.path, headline, failures_among(page.statuses), written.steps, summary)


def ends_of_strips(steps: pd.DataFrame) -> pd.DataFrame:
    """`sheet, strip, score, first, middle, last`: each score at the two ends and in the middle of each strip."""
    rows = [
        (sheet, strip, score, *values.iloc[[0, len(values) // 2, -1]])
        for (sheet, strip), part in steps.groupby(["sheet", "strip"], sort=False)
        for score, values in part.loc[:, "file":].drop(columns="file").dropna(axis=1).items()
    ]
    return pd.DataFrame(rows, columns=["sheet", "strip", "score", "first", "middle", "last"])
