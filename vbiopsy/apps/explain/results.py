"""How every explanation ends: its tables, its page and its result."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from vbiopsy.apps.explain.methods.predictors import Predictor
from vbiopsy.apps.explain.sheets import SHEET_OUTPUTS, WrittenSheets
from vbiopsy.core.settings import Settings
from vbiopsy.packs.pack import Pack
from vbiopsy.packs.scores import score_table
from vbiopsy.report.meanings import meanings_section
from vbiopsy.report.packs import input_section, pack_notices
from vbiopsy.report.page import Section, render_page
from vbiopsy.runs.config import Config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.old_config import write_config
from vbiopsy.runs.status import Status, failures_among, status_table, write_status

SUMMARY_FILE = "summary.csv"


@dataclass(frozen=True)
class Explanation:
    folder: Path
    steps: pd.DataFrame
    """As in steps.csv: a row for each drawn tile, with its file and scores."""
    summary: pd.DataFrame
    """As in summary.csv, whose columns depend on the command."""
    headline: str
    failures: tuple[str, ...]


@dataclass(frozen=True)
class Page:
    title: str
    headline: str
    sections: Sequence[Section]
    statuses: Sequence[Status]
    notes: Sequence[str] = ()
    notices: Sequence[str] = ()


def check_outputs(folder: ResultsFolder, *others: str) -> None:
    for name in (*SHEET_OUTPUTS, SUMMARY_FILE, "status.csv", "config.yaml", *others):
        folder.check(name)


def conclude(
    folder: ResultsFolder,
    config: Config,
    settings: Settings,
    pack: Pack,
    predictors: Sequence[Predictor],
    written: WrittenSheets,
    summary: pd.DataFrame,
    page: Page,
) -> Explanation:
    folder.write_table(SUMMARY_FILE, summary)
    write_status(folder, page.statuses)
    write_config(folder, config, settings)
    own = [*dict.fromkeys(predictor.notice for predictor in predictors if predictor.notice), *page.notices]
    scores = [pack.scores[one.name] for one in predictors if one.reads == "features" and one.name in pack.scores]
    meanings = [meanings_section(score_table(scores))] if scores else []
    sections = [*page.sections, *meanings, input_section(pack, status_table(page.statuses), page.notes)]
    folder.write_text("report.html", render_page(page.title, sections, [*pack_notices(pack.manifest), *own]))
    failures = failures_among(page.statuses)
    return Explanation(folder.path, written.steps, summary, " ".join([page.headline, *own]), failures)


def ends_of_strips(steps: pd.DataFrame) -> pd.DataFrame:
    """`sheet, strip, score, first, middle, last`: each score at the two ends and in the middle of each strip."""
    rows = [
        (sheet, strip, score, *values.iloc[[0, len(values) // 2, -1]])
        for (sheet, strip), part in steps.groupby(["sheet", "strip"], sort=False)
        for score, values in part.loc[:, "file":].drop(columns="file").dropna(axis=1).items()
    ]
    return pd.DataFrame(rows, columns=["sheet", "strip", "score", "first", "middle", "last"])
