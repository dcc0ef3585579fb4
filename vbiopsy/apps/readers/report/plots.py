"""The figures of a reader study."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from vbiopsy.apps.readers.answers import AFTER
from vbiopsy.apps.readers.study import READER, READING
from vbiopsy.report.accuracy import estimates_in
from vbiopsy.report.colors import BLUE, LIGHT
from vbiopsy.report.plots import auroc_plot, interval_plot, panel_grid, ratio_ticks
from vbiopsy.report.style import styled
from vbiopsy.report.words import short_names
from vbiopsy.stats.odds_ratios import ALPHA

MOST_CURVES = 24


def readers_plot(calls: pd.DataFrame) -> Figure:
    """A row for each reader and reading. Where there were two readings, the first is gray."""
    twice = calls[READING].nunique() > 1
    calls = pd.concat(own for _, own in calls.groupby(READER, sort=False))
    names = calls[READER] + ", " + calls[READING] if twice else calls[READER]
    return auroc_plot(names, estimates_in(calls, "auroc"), (calls[READING] == AFTER) | (not twice))


@styled()
def odds_ratio_curves(curve: pd.DataFrame) -> Figure:
    """A panel for each term. A point is filled where its interval leaves out 1."""
    fitted = curve.dropna(subset="odds_ratio")
    terms = list(fitted["term"].unique())[:MOST_CURVES]
    sizes = np.sort(fitted["cases"].unique())
    figure, panels = panel_grid(len(terms), 3.2, 2.3, sharey=True)
    for term, title, panel in zip(terms, short_names(terms, 48), panels, strict=True):
        own = fitted[fitted["term"] == term]
        places = np.searchsorted(sizes, own["cases"])
        clear = (own["ci_low"] > 1) | (own["ci_high"] < 1)
        panel.axhline(1, color=LIGHT, linewidth=1, zorder=0)
        panel.vlines(places, own["ci_low"], own["ci_high"], color=BLUE, linewidth=1.1)
        panel.plot(places, own["odds_ratio"], "o-", color=BLUE, markerfacecolor="white", markersize=4.5, linewidth=0.8)
        panel.plot(places[clear], own["odds_ratio"][clear], "o", color=BLUE, markersize=4.5)
        panel.set(yscale="log", xlim=(-0.5, len(sizes) - 0.5), xticks=range(len(sizes)), xticklabels=sizes)
        panel.set_title(textwrap.fill(title, 26), fontsize=8.5)
    ratio_ticks(panels[0].yaxis, fitted["ci_high"].max() / fitted["ci_low"].min())
    figure.supxlabel("Cases read", fontsize=9)
    figure.supylabel("Adjusted odds ratio", fontsize=9)
    return figure


def preference_plot(together: pd.DataFrame) -> Figure:
    """From the rows of all readers together."""
    names = together["question"] + ": " + together["source"]
    shares = estimates_in(together, "share")
    return interval_plot(names, shares, emphasized=together["q"] < ALPHA, xlabel="Share of answers", xlim=(-0.01, 1.01))
