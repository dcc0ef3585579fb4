"""The figures of a reader study."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from vbiopsy.apps.readers.answers import AFTER, BEFORE
from vbiopsy.apps.readers.study import READER, READING
from vbiopsy.report.style import BLUE, GRAY, LIGHT, PAGE_WIDTH_IN, new_figure, styled

CURVES_ACROSS, MOST_CURVES = 4, 24


@styled()
def auroc_plot(calls: pd.DataFrame) -> Figure:
    readers, twice = list(calls[READER].unique()), calls[READING].nunique() > 1
    figure, axes = new_figure(6, 0.9 + (0.25 + 0.15 * twice) * len(readers))
    for reading, shift, color in (BEFORE, -0.15, GRAY if twice else BLUE), (AFTER, 0.15, BLUE):
        own = calls[calls[READING] == reading]
        rows = own[READER].map(readers.index) + shift * twice
        axes.hlines(rows, own["auroc_low"], own["auroc_high"], color=color, linewidth=1.2)
        axes.plot(own["auroc"], rows, "s", color=color, markersize=4, label=reading)
    axes.axvline(0.5, color=LIGHT, linewidth=1, zorder=0)
    axes.set(xlim=(min(0.3, calls["auroc_low"].min() - 0.02), 1.01), ylim=(len(readers) - 0.4, -0.6), xlabel="AUROC")
    axes.set_yticks(range(len(readers)), [reader[:40] for reader in readers])
    if twice:
        figure.legend(loc="outside right upper")
    return figure


@styled()
def odds_ratio_curves(curve: pd.DataFrame) -> Figure:
    """A panel for each term. A point is filled where its interval leaves out 1."""
    fitted = curve.dropna(subset="odds_ratio")
    terms, sizes = list(fitted["term"].unique())[:MOST_CURVES], fitted["cases"].unique()
    across = min(len(terms), CURVES_ACROSS)
    down = -(-len(terms) // across)
    figure, axes = new_figure(
        PAGE_WIDTH_IN * (across + 1) / 5, 0.4 + 2 * down, nrows=down, ncols=across, sharey=True, squeeze=False
    )
    for term, panel in zip(terms, axes.flat, strict=False):
        own = fitted[fitted["term"] == term]
        places, clear = np.searchsorted(np.sort(sizes), own["cases"]), (own["ci_low"] > 1) | (own["ci_high"] < 1)
        panel.axhline(1, color=LIGHT, linewidth=1, zorder=0)
        panel.vlines(places, own["ci_low"], own["ci_high"], color=BLUE, linewidth=1.1)
        panel.plot(places, own["odds_ratio"], "o-", color=BLUE, markerfacecolor="white", markersize=4.5, linewidth=0.8)
        panel.plot(places[clear], own["odds_ratio"][clear], "o", color=BLUE, markersize=4.5)
        panel.set(yscale="log", xlim=(-0.5, len(sizes) - 0.5), xticks=range(len(sizes)), xticklabels=np.sort(sizes))
        panel.set_title(textwrap.fill(term, 26, max_lines=2), fontsize=8.5)
    for spare in axes.flat[len(terms) :]:
        spare.set_visible(False)
    scale, narrow = axes[0, 0].yaxis, fitted["ci_high"].max() < 300 * fitted["ci_low"].min()
    scale.set_major_locator(LogLocator(subs=(1, 2, 5) if narrow else (1,), numticks=12))
    scale.set_minor_locator(NullLocator())
    scale.set_major_formatter(FuncFormatter(lambda ratio, _: f"{ratio:g}"))
    figure.supxlabel("Cases read", fontsize=9)
    figure.supylabel("Adjusted odds ratio", fontsize=9)
    return figure


@styled()
def preference_plot(together: pd.DataFrame) -> Figure:
    """From the rows of all readers together."""
    figure, axes = new_figure(7, 0.8 + 0.24 * len(together))
    rows = np.arange(len(together)) + 0.5 * pd.factorize(together["question"])[0]
    axes.barh(rows, together["share"], 0.75, color=np.where(together["q"] < 0.05, BLUE, LIGHT))
    axes.hlines(rows, together["share_low"], together["share_high"], color=GRAY, linewidth=1.2)
    axes.set_yticks(rows, [f"{row.question[:40]}: {row.source[:30]}" for row in together.itertuples()])
    axes.set(xlim=(0, 1), xlabel="Share of answers")
    axes.invert_yaxis()
    return figure
