"""How every explanation ends: its tables, its page and its result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from vbiopsy.apps.explain.inputs import Examples
from vbiopsy.apps.explain.methods.predictors import Predictor
from vbiopsy.apps.explain.methods.strips import Sheet
from vbiopsy.apps.explain.sheets import SHEET_OUTPUTS, write_sheets
from vbiopsy.packs.pack import Pack
from vbiopsy.packs.scores import score_table
from vbiopsy.report.meanings import meanings_section
from vbiopsy.report.packs import input_section, pack_notices
from vbiopsy.report.page import Block, Section
from vbiopsy.runs.options import Options
from vbiopsy.runs.results import Result, Results
from vbiopsy.runs.status import Status, failures_among, status_table

SUMMARY_FILE = "summary.csv"


@dataclass(frozen=True, eq=False)
class Explanation(Result):
    steps: pd.DataFrame
    """As in steps.csv: a row for each drawn tile, with its file and scores."""
    summary: pd.DataFrame
    """As in summary.csv, whose columns depend on the command."""


class Explaining(Results):
    """An explanation's folder, which gathers what every page tells. First `draw`, then `conclude`."""

    def __init__(self, options: Options, pack: Pack, *outputs: str) -> None:
        super().__init__(options, *SHEET_OUTPUTS, SUMMARY_FILE, *outputs)
        self._pack = pack
        self.statuses: list[Status] = []
        self.notes: list[str] = []
        self.notices: list[str] = []

    def noting(self, examples: Examples) -> Examples:
        """Keep what came up in reading them."""
        self.statuses += examples.statuses
        self.notes += examples.notes
        return examples

    def draw(self, sheets: Iterable[Sheet], caption: str = "") -> list[Block]:
        """Write the sheets, keep their table as `steps`, and give their part of the page."""
        written = write_sheets(self, sheets, caption)
        self.steps = written.steps
        return written.blocks

    def conclude(
        self, title: str, headline: str, sections: list[Section], summary: pd.DataFrame, predictors: Sequence[Predictor]
    ) -> Explanation:
        pack = self._pack
        self.write_table(SUMMARY_FILE, summary)
        own = [*dict.fromkeys(predictor.notice for predictor in predictors if predictor.notice), *self.notices]
        scores = [pack.scores[one.name] for one in predictors if one.reads == "features" and one.name in pack.scores]
        meanings = [meanings_section(score_table(scores))] if scores else []
        about_input = input_section(pack, status_table(self.statuses), self.notes)
        self.finish(title, [*sections, *meanings, about_input], [*pack_notices(pack.manifest), *own], self.statuses)
        return Explanation(self.path, " ".join([headline, *own]), failures_among(self.statuses), self.steps, summary)


def ends_of_strips(steps: pd.DataFrame) -> pd.DataFrame:
    """`sheet, strip, score, first, middle, last`: each score at the two ends and in the middle of each strip."""
    rows = [
        (sheet, strip, score, *values.iloc[[0, len(values) // 2, -1]])
        for (sheet, strip), part in steps.groupby(["sheet", "strip"], sort=False)
        for score, values in part.loc[:, "file":].drop(columns="file").dropna(axis=1).items()
    ]
    return pd.DataFrame(rows, columns=["sheet", "strip", "score", "first", "middle", "last"])
