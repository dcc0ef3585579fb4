"""How well a similarity does: precision at k, and agreement with rankings."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from vbiopsy.report.page import Plot, Section, Table, Text
from vbiopsy.report.style import BLUE, GRAY, PAGE_WIDTH_IN, new_figure, styled


def precision_section(table: pd.DataFrame, headline: str) -> Section:
    first = table[table["k"] == table["k"].min()].head(40)
    figure = intervals_plot(first["label"], first, "precision", f"Precision at {table['k'].min()}")
    caption = "The share of hits with the query's label. Intervals (95%) count patients; gray marks show chance."
    return Section("Precision", [Text(headline), Plot.of(figure, caption), Table(table, "For each label and k.")])


def layers_section(table: pd.DataFrame, headline: str) -> Section:
    figure = intervals_plot(table["extractor"], table, "agreement", "Mean Spearman correlation")
    caption = (
        "Agreement between each layer's similarity and the rankings, with 95% intervals over queries. "
        "The best layer's figure is optimistic, since it was chosen on these rankings."
    )
    return Section("Layers", [Text(headline), Plot.of(figure, caption), Table(table, "Each layer.")])


@styled()
def intervals_plot(names: Sequence[str], table: pd.DataFrame, column: str, title: str) -> Figure:
    """`table` has `column`, `ci_low`, `ci_high`, and perhaps `chance`."""
    figure, plot = new_figure(PAGE_WIDTH_IN * 0.75, 0.7 + 0.24 * len(table))
    rows = range(len(table))
    plot.hlines(rows, table["ci_low"], table["ci_high"], color=BLUE, linewidth=1.2)
    plot.plot(table[column], rows, "s", color=BLUE, markersize=4, clip_on=False)
    if "chance" in table:
        plot.plot(table["chance"], rows, "|", color=GRAY, markersize=9, markeredgewidth=1.5)
    plot.set(xlim=(min(0, table["ci_low"].min()), 1), ylim=(len(table) - 0.4, -0.6), xlabel=title)
    plot.set_yticks(rows, [name[:60] for name in names])
    plot.tick_params(axis="y", length=0)
    plot.spines["left"].set_visible(False)
    return figure
