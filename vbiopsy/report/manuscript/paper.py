"""The parts of a paper, as sections of a report and as tables to write."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version

import pandas as pd

from vbiopsy.report.manuscript.characteristics import Characteristics
from vbiopsy.report.manuscript.checklist import Item, Statement, checklist, prose, said
from vbiopsy.report.manuscript.files import CHARACTERISTICS_FILE, CHECKLIST_FILE, FIGURES
from vbiopsy.report.manuscript.flow import Flow, Step
from vbiopsy.report.manuscript.references import cited
from vbiopsy.report.page import Block, Numbered, Section, Text


@dataclass(frozen=True)
class Paper:
    flow: Flow
    characteristics: Characteristics
    who: str
    """Whom the characteristics describe."""
    methods: Sequence[Sequence[Statement]]
    """By paragraph."""
    answers: Sequence[Statement] = ()
    """For the checklist alone: results, and where to find things."""

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {CHARACTERISTICS_FILE: self.characteristics.table, CHECKLIST_FILE: self._checklist}

    def cohort_section(self, *more: Block) -> Section:
        return Section("The cohort", [self.flow.plot(), self.characteristics.block(self.who), *more])

    def methods_section(self) -> Section:
        answered = (self._checklist["answer"] != "").sum()
        about = (
            f"{CHECKLIST_FILE} answers {answered} of the {len(Item)} items of the CLEAR checklist from this analysis. "
            "The others are left to the authors."
        )
        paragraphs, references = cited([*filter(None, map(prose, self.methods)), about])
        return Section("Methods", [*map(Text, paragraphs), Numbered(references)])

    @cached_property
    def _checklist(self) -> pd.DataFrame:
        steps = " ".join(map(_in_words, (*self.flow.steps, *self.flow.analyses)))
        own = [
            said(f"{steps} The diagram is {FIGURES}flow.svg.", Item.FLOW_OF_PATIENTS),
            said(f"{self.who}: {CHARACTERISTICS_FILE}.", Item.BASELINE_CHARACTERISTICS),
            said("config.yaml holds every setting, defaults included.", Item.DEFAULT_SETTINGS, Item.SHARING_SETTINGS),
            said(f"vbiopsy {version('vbiopsy')}; config.yaml lists its libraries' versions.", Item.SHARING_CODE),
        ]
        return checklist([*(statement for paragraph in self.methods for statement in paragraph), *self.answers, *own])


def _in_words(step: Step) -> str:
    reasons = "; ".join(f"{reason}, {count:,}" for reason, count in step.left_out.items())
    return f"{step.title}{f'; left out: {reasons}' if reasons else ''}."
