"""Estimates with intervals, as text, as table rows and as a plot."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from vbiopsy.report.style import BLUE, GRAY, LIGHT, PAGE_WIDTH_IN, new_figure, styled
from vbiopsy.stats.bootstrap import Estimate
from vbiopsy.stats.classification import Accuracy

MIXED_PATIENTS = "Where many patients have tiles of several classes, the class is judged by tile instead."

MEASURES = {"auroc": "AUROC", "sensitivity": "Sensitivity", "specificity": "Specificity", "ppv": "PPV", "npv": "NPV"}
_NAME_CHARACTERS = 52


def with_interval(estimate: Estimate, signed: bool = False) -> str:
    if np.isnan(estimate.value):
        return "–"
    form = "+.3f" if signed else ".3f"
    return f"{estimate.value:{form}} ({estimate.low:{form}} to {estimate.high:{form}})".replace("-", "−")


def estimate_columns(name: str, estimate: Estimate) -> dict[str, float]:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}


def estimate_in(row: pd.Series, name: str) -> Estimate:
    return Estimate(row[name], row[f"{name}_low"], row[f"{name}_high"])


def accuracy_columns(auroc: Estimate, calls: Accuracy) -> dict[str, float]:
    """One row of a results table: the counts, and each of MEASURES with its interval."""
    positives = calls.true_positives + calls.false_negatives
    row: dict[str, float] = {"n": positives + calls.true_negatives + calls.false_positives, "positives": positives}
    estimates = auroc, calls.sensitivity, calls.specificity, calls.ppv, calls.npv
    for name, estimate in zip(MEASURES, estimates, strict=True):
        row |= estimate_columns(name, estimate)
    return row


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """Rows of `accuracy_columns`, with each measure and its interval in one cell."""
    shown = table.drop(columns=[f"{name}{end}" for name in MEASURES for end in ("", "_low", "_high")])
    for name, title in MEASURES.items():
        estimates = (estimate_in(row, name) for _, row in table.iterrows())
        shown[title] = ["–" if np.isnan(e.value) else f"{e.value:.2f} ({e.low:.2f}–{e.high:.2f})" for e in estimates]
    return shown


@styled()
def auroc_plot(estimates: Mapping[str, Estimate], emphasized: int) -> Figure:
    """The first few are in color."""
    figure, (plot, texts) = new_figure(
        PAGE_WIDTH_IN, 0.6 + 0.24 * len(estimates), ncols=2, sharey=True, width_ratios=(5, 2)
    )
    for row, estimate in enumerate(estimates.values()):
        color = BLUE if row < emphasized else GRAY
        plot.plot([estimate.low, estimate.high], [row, row], color=color, linewidth=1.2)
        plot.plot(estimate.value, row, "s", color=color, markersize=4, clip_on=False)
        texts.text(0.05, row, with_interval(estimate), va="center", fontsize=8)
    texts.set_axis_off()
    lowest = np.nanmin([0.45, *(estimate.low for estimate in estimates.values())])
    plot.axvline(0.5, color=LIGHT, linewidth=1, zorder=0)
    plot.set(xlim=(lowest - 0.02, 1), ylim=(len(estimates) - 0.4, -0.6), xlabel="AUROC (95% interval)")
    names = [name if len(name) <= _NAME_CHARACTERS else f"{name[:25]}…{name[-26:]}" for name in estimates]
    plot.set_yticks(range(len(estimates)), names)
    plot.tick_params(axis="y", length=0)
    plot.spines["left"].set_visible(False)
    return figure
