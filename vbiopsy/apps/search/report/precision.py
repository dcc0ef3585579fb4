"""How well a similarity does: precision at k, and agreement with rankings."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from vbiopsy.report.accuracy import estimates_in
from vbiopsy.report.page import Plot, Section, Table, Text
from vbiopsy.report.plots import interval_plot


def precision_section(table: pd.DataFrame, headline: str) -> Section:
    first = table[table["k"] == table["k"].min()].head(40)
    figure = similarity_plot(first["label"], first, "precision", f"Precision at {table['k'].min()}")
    caption = "The share of hits with the query's label. Intervals (95%) count patients; gray marks show chance."
    return Section("Precision", [Text(headline), Plot.of(figure, caption), Table(table, "For each label and k.")])


def layers_section(table: pd.DataFrame, headline: str) -> Section:
    figure = similarity_plot(table["extractor"], table, "agreement", "Mean Spearman correlation")
    caption = (
        "Agreement between each layer's similarity and the rankings, with 95% intervals over queries. "
        "The best layer's figure is optimistic, since it was chosen on these rankings."
    )
    return Section("Layers", [Text(headline), Plot.of(figure, caption), Table(table, "Each layer.")])


def similarity_plot(names: Sequence[str], table: pd.DataFrame, column: str, title: str) -> Figure:
    """`table` has `column`, `ci_low`, `ci_high`, and perhaps `chance`."""
    marks = {"chance": table["chance"]} if "chance" in table else None
    limits = min(0, table["ci_low"].min()) - 0.01, 1.01
    return interval_plot(names, estimates_in(table, column, "ci"), marks=marks, xlabel=title, xlim=limits)
