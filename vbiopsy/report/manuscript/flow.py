"""Who was left out at each step, and why: the numbers and their diagram."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd

from vbiopsy.report.page import Plot
from vbiopsy.report.words import counted, short_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_REASONS = 8
_NO_BREAK = "\N{NO-BREAK SPACE}"
_LINE_IN, _PADDING_IN, _GAP_IN = 0.135, 0.06, 0.16
_SPINE_IN, _INDENT_IN = 0.22, 0.5


@dataclass(frozen=True)
class Step:
    label: str
    patients: int
    left_out: Mapping[str, int] = field(default_factory=dict)
    """How many of the step before did not get here, by reason. Each is counted once."""
    events: int | None = None

    @property
    def title(self) -> str:
        events = "" if self.events is None else f", {counted(self.events, 'event')}"
        return f"{self.label} {f'(n = {self.patients:,}{events})'.replace(' ', _NO_BREAK)}"

    def next(self, label: str, reasons: Iterable[str], events: int | None = None) -> "Step":
        """`reasons` has one entry for each who is left out."""
        counts = Counter(reasons)
        return Step(label, self.patients - counts.total(), dict(counts.most_common()), events)


@dataclass(frozen=True)
class Flow:
    steps: Sequence[Step]
    analyses: Sequence[Step] = ()
    """Each starts from the last of `steps`."""

    @property
    def table(self) -> pd.DataFrame:
        rows = []
        starts = ["", *(step.label for step in self.steps[:-1]), *[self.steps[-1].label] * len(self.analyses)]
        for start, step in zip(starts, [*self.steps, *self.analyses], strict=True):
            rows += [(step.label, start, reason, count) for reason, count in step.left_out.items()]
            rows.append((step.label, start, "", step.patients))
        return pd.DataFrame(rows, columns=["step", "from", "left_out_because", "patients"])

    def plot(self) -> Plot:
        from vbiopsy.report.style import COLUMN_IN, new_figure, styled

        boxes = list(_boxes(self))
        height_in = sum(box.height_in + _GAP_IN for box in boxes) - _GAP_IN + 0.04
        with styled():
            figure, panel = new_figure(COLUMN_IN, height_in)
            figure.set_layout_engine(None)
            panel.set(position=(0, 0, 1, 1), xlim=(-0.02, COLUMN_IN), ylim=(height_in - 0.02, -0.02))
            panel.set_axis_off()
            _draw(boxes, panel, COLUMN_IN - 0.02)
        caption = "Who was left out, and why. A patient with several reasons is counted under the first."
        return Plot.for_paper("flow", figure, self.table, caption)


@dataclass(frozen=True)
class _Box:
    title: list[str]
    lines: list[str]
    is_aside: bool
    holds_patients: bool

    @classmethod
    def of(cls, title: str, reasons: Mapping[str, int], is_aside: bool, holds_patients: bool) -> "_Box":
        from vbiopsy.report.style import COLUMN_IN, SMALLEST_PT, wrapped

        width_in = COLUMN_IN - is_aside * _INDENT_IN - 3 * _PADDING_IN
        counts = list(reasons.items())
        if len(counts) > MOST_REASONS:
            counts[MOST_REASONS - 1 :] = [("other reasons", sum(count for _, count in counts[MOST_REASONS - 1 :]))]
        lines = [
            line
            for reason, count in counts
            for line in wrapped(f"• {short_name(reason, 110)}: {count:,}", width_in, SMALLEST_PT, indent="   ")
        ]
        if lines and holds_patients:
            lines.insert(0, f"Left out: {sum(reasons.values()):,}")
        return cls(wrapped(short_name(title, 120), width_in, SMALLEST_PT, "bold"), lines, is_aside, holds_patients)

    @property
    def height_in(self) -> float:
        return _LINE_IN * (len(self.title) + len(self.lines)) + 2 * _PADDING_IN


def _boxes(flow: Flow) -> Iterable[_Box]:
    in_line, branches = ([*flow.steps, *flow.analyses], ()) if len(flow.analyses) == 1 else (flow.steps, flow.analyses)
    for step in in_line:
        if step.left_out:
            yield _Box.of(f"Left out: {sum(step.left_out.values()):,}", step.left_out, True, False)
        yield _Box.of(step.title, {}, False, True)
    for step in branches:
        yield _Box.of(step.title, step.left_out, True, True)


def _draw(boxes: Sequence[_Box], panel: "Axes", right_in: float) -> None:
    from matplotlib.patches import Rectangle

    from vbiopsy.report.colors import INK
    from vbiopsy.report.style import SMALLEST_PT

    arrow = {"arrowstyle": "-|>", "color": INK, "linewidth": 0.7, "shrinkA": 0, "shrinkB": 0, "mutation_scale": 7}
    top = spine_from = 0.0
    for box in boxes:
        left, middle = box.is_aside * _INDENT_IN, top + box.height_in / 2
        fill = "#e8f1f8" if box.holds_patients else "white"
        panel.add_patch(Rectangle((left, top), right_in - left, box.height_in, fc=fill, ec=INK, linewidth=0.7))
        for row, line in enumerate([*box.title, *box.lines]):
            weight = "bold" if row < len(box.title) else "normal"
            place = left + _PADDING_IN, top + _PADDING_IN + (row + 0.78) * _LINE_IN
            panel.text(*place, line, fontsize=SMALLEST_PT, fontweight=weight)
        if box.is_aside:
            panel.plot([_SPINE_IN, _SPINE_IN], [spine_from, middle], color=INK, linewidth=0.7)
            panel.annotate("", (left, middle), (_SPINE_IN, middle), arrowprops=arrow)
        elif top:
            panel.annotate("", (_SPINE_IN, top), (_SPINE_IN, spine_from), arrowprops=arrow)
        spine_from = middle if box.is_aside else top + box.height_in
        top += box.height_in + _GAP_IN
