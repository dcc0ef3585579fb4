"""Plots that several pages draw."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator
from numpy.typing import ArrayLike

from vbiopsy.report.colors import BLUE, GRAY, LIGHT, ORANGE
from vbiopsy.report.page import Plot
from vbiopsy.report.style import CURVE_STYLES, PAGE_WIDTH_IN, TWO_COLUMNS_IN, new_figure, styled, text_width_in, wrapped
from vbiopsy.report.words import short_names, with_interval
from vbiopsy.stats.bootstrap import Estimate

MOST_CURVES = 12
DASHED: dict[str, Any] = {"color": GRAY, "linewidth": 0.8, "linestyle": "--"}
_PANELS_ACROSS = 4
_MOST_UNSMOOTHED = 40
_MOST_LETTERS, _MOST_LETTERS_BESIDE_TEXTS = 52, 40
_GUTTER_IN, _LEAST_PANEL_IN = 0.05, 1.0
_MARKS = (("D", GRAY), ("o", ORANGE))


@dataclass(frozen=True)
class Roc:
    name: str
    positive: np.ndarray
    scores: ArrayLike
    called: np.ndarray | None = None
    """The calls that were made, which are drawn as a dot."""


def panel_grid(count: int, width_in: float, height_in: float, **subplots: Any) -> tuple[Figure, list[Any]]:
    """Rows of panels of this size each, or narrower if a row would not fit the page."""
    across = min(count, _PANELS_ACROSS)
    down = math.ceil(count / across)
    width_in = min(PAGE_WIDTH_IN, width_in * across)
    figure, grid = new_figure(width_in, height_in * down, nrows=down, ncols=across, squeeze=False, **subplots)
    for spare in grid.flat[count:]:
        spare.remove()
    return figure, list(grid.flat[:count])


def draw_intervals(
    panel: Axes, names: Iterable[str], estimates: Sequence[Estimate], colors: Sequence[str], reference: float | None
) -> None:
    """A row for each estimate, from the top. Gray ones are hollow, so that they stand apart in print too."""
    rows = range(len(estimates))
    faces = ["white" if color == GRAY else color for color in colors]
    panel.hlines(rows, [one.low for one in estimates], [one.high for one in estimates], colors, linewidth=1.2)
    panel.scatter([one.value for one in estimates], rows, 18, faces, marker="s", edgecolors=colors, zorder=3)
    if reference is not None:
        panel.axvline(reference, color=LIGHT, linewidth=1, zorder=0)
    panel.set_yticks(rows, short_names(names, _MOST_LETTERS))
    panel.set_ylim(len(rows) - 0.4, -0.6)
    panel.tick_params(axis="y", length=0)
    panel.spines["left"].set_visible(False)


@styled()
def interval_plot(
    names: Iterable[str],
    estimates: Sequence[Estimate],
    *,
    reference: float | None = None,
    emphasized: Iterable[bool] | None = None,
    marks: Mapping[str, ArrayLike] | None = None,
    texts: Mapping[str, Sequence[str]] | None = None,
    **axis: Any,
) -> Figure:
    """Each row can have up to two named `marks` to compare with, and named `texts` in columns to the right.

    `axis` is for `Axes.set`. Rows that are not emphasized are gray.
    """
    texts = texts or {}
    names = short_names(names, _MOST_LETTERS_BESIDE_TEXTS if texts else _MOST_LETTERS)
    widths = [
        max(text_width_in(heading, 8, "bold"), text_width_in("\n".join(cells), 8)) + _GUTTER_IN
        for heading, cells in texts.items()
    ]
    left_in = max(TWO_COLUMNS_IN - sum(widths) - 0.5, 2 * _LEAST_PANEL_IN)
    names = ["\n".join(wrapped(name, left_in - _LEAST_PANEL_IN, 8)) for name in names]
    widths.insert(0, left_in - text_width_in("\n".join(names), 8))
    row_in = 0.07 + 0.13 * max((name.count("\n") + 1 for name in names), default=1)
    size_in = TWO_COLUMNS_IN, (0.9 if texts or marks else 0.7) + row_in * len(estimates)
    figure, ((panel, *columns),) = new_figure(*size_in, ncols=len(widths), width_ratios=widths, squeeze=False)
    colors = [BLUE] * len(estimates) if emphasized is None else [BLUE if one else GRAY for one in emphasized]
    draw_intervals(panel, names, estimates, colors, reference)
    panel.set_yticklabels(names)  # short enough already
    for (name, values), (marker, color) in zip((marks or {}).items(), _MARKS, strict=False):
        panel.plot(values, range(len(estimates)), marker, color=color, markersize=4, label=name)
    if marks:
        figure.legend(loc="outside upper right", ncols=len(marks))
    for column, (heading, cells) in zip(columns, texts.items(), strict=True):
        for row, cell in enumerate(cells):
            column.text(0, row, cell, va="center", fontsize=8)
        column.set_title(heading, fontsize=8, pad=2)
        column.set_ylim(panel.get_ylim())
        column.set_axis_off()
    panel.set(**axis)
    return figure


def auroc_plot(names: Iterable[str], estimates: Sequence[Estimate], emphasized: Iterable[bool]) -> Figure:
    limits = np.nanmin([0.45, *(one.low for one in estimates)]) - 0.02, 1.01
    texts = {"AUROC (95% CI)": [with_interval(one) for one in estimates]}
    return interval_plot(
        names, estimates, reference=0.5, emphasized=emphasized, texts=texts, xlabel="AUROC", xlim=limits
    )


def ratio_ticks(axis: Axis, span: float) -> None:
    """Plain numbers on a logarithmic axis whose upper end is `span` times its lower."""
    steps = (1, 1.5, 2, 3, 5, 7) if span < 16 else (1, 2, 5) if span < 600 else (1,)
    axis.set(major_locator=LogLocator(subs=steps, numticks=12), minor_locator=NullLocator(), major_formatter="{x:g}")


def draw_roc(panel: Axes, curves: Sequence[Roc], title: str) -> None:
    """The first MOST_CURVES, in the order of CURVE_STYLES."""
    from sklearn.metrics import roc_curve

    curves = curves[:MOST_CURVES]
    lines = []
    for curve, style in zip(curves, CURVE_STYLES, strict=False):
        false_rates, true_rates, _ = roc_curve(curve.positive, curve.scores)
        lines += panel.plot(false_rates, true_rates, clip_on=False, **style)
        if curve.called is not None:
            point = curve.called[~curve.positive].mean(), curve.called[curve.positive].mean()
            panel.plot(*point, "o", color=style["color"], markersize=4, clip_on=False)
    panel.plot([0, 1], [0, 1], **DASHED)
    panel.set(xlabel="1 − specificity", ylabel="sensitivity", title=title, xlim=(0, 1), ylim=(0, 1), aspect="equal")
    panel.legend(lines, short_names((curve.name for curve in curves), 34), loc="lower right", fontsize=7)


def draw_loss(panel: Axes, curve: pd.Series, title: str, xlabel: str) -> None:
    """The index is on the x axis. A long curve is drawn in gray, under its running mean."""
    curve = curve.dropna()
    if len(curve) <= _MOST_UNSMOOTHED:
        panel.plot(curve, color=BLUE, linewidth=1, marker=".", markersize=3)
    else:
        panel.plot(curve, color=LIGHT, linewidth=0.6)
        panel.plot(curve.rolling(len(curve) // 20 + 1, min_periods=1, center=True).mean(), color=BLUE, linewidth=1.3)
    panel.set(title=title, xlabel=xlabel)


@styled()
def loss_plot(curves: Mapping[str, pd.Series], xlabel: str, caption: str) -> Plot:
    figure, panels = panel_grid(len(curves), 3.0, 2.1)
    for panel, (title, curve) in zip(panels, curves.items(), strict=True):
        draw_loss(panel, curve, title, xlabel)
    if any(curve.count() > _MOST_UNSMOOTHED for curve in curves.values()):
        caption += " Over a gray curve, the blue one is its running mean."
    return Plot.of(figure, caption)


@styled()
def pairs_plot(pairs: Mapping[str, pd.DataFrame], xlabel: str, ylabel: str) -> Figure:
    """A titled scatter for each table of two columns, with a dashed line where the two are equal."""
    figure, panels = panel_grid(len(pairs), 3.0, min(3.0, PAGE_WIDTH_IN / min(len(pairs), _PANELS_ACROSS)))
    titles = short_names(pairs, 28 if len(pairs) < _PANELS_ACROSS else 22)
    for panel, title, points in zip(panels, titles, pairs.values(), strict=True):
        ends = points.min(axis=None), points.max(axis=None)
        panel.plot(ends, ends, **DASHED)
        panel.scatter(points.iloc[:, 0], points.iloc[:, 1], s=14, color=BLUE, alpha=0.7, linewidths=0)
        panel.set(xlabel=xlabel, ylabel=ylabel, title=title, aspect="equal")
    return figure


def sheet_plot(sheet: np.ndarray, caption: str) -> Plot:
    figure, panel = new_figure(PAGE_WIDTH_IN, PAGE_WIDTH_IN * sheet.shape[0] / sheet.shape[1])
    panel.imshow(sheet)
    panel.set_axis_off()
    return Plot.of(figure, caption)
