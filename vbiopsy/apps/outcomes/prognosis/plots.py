"""The figures of a prognostic model, each drawn from the table of its numbers."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from vbiopsy.report.accuracy import estimates_in
from vbiopsy.report.colors import BLUE, GRAY, INK, ORANGE, RED
from vbiopsy.report.plots import DASHED, interval_plot
from vbiopsy.report.style import COLUMN_IN, SMALLEST_PT, TWO_COLUMNS_IN, new_figure, styled
from vbiopsy.report.words import with_interval
from vbiopsy.stats.prognosis.model import CLINICAL, COMBINED, SCORES

MODEL_STYLES: dict[str, dict[str, Any]] = {
    CLINICAL: {"color": BLUE, "linestyle": "--"},
    SCORES: {"color": ORANGE, "linestyle": ":"},
    COMBINED: {"color": RED, "linestyle": "-"},
}
_SIZE_IN = COLUMN_IN, 3.1


def ranking_plot(names: pd.Series, numbers: pd.DataFrame, metric: str) -> Figure:
    estimates = estimates_in(numbers, "value", "ci")
    limits = np.nanmin([0.45, *numbers["ci_low"]]) - 0.02, 1.01
    texts = {f"{metric} (95% CI)": [with_interval(estimate) for estimate in estimates]}
    return interval_plot(names, estimates, reference=0.5, texts=texts, xlabel=metric, xlim=limits)


@styled()
def calibration_plot(numbers: pd.DataFrame, by_when: str) -> Figure:
    by_model = numbers.groupby("model", sort=False)
    size_in = (COLUMN_IN, 3.4) if by_model.ngroups == 1 else (TWO_COLUMNS_IN, 2.6)
    figure, (panels,) = new_figure(*size_in, ncols=by_model.ngroups, squeeze=False)
    end = min(1.0, 1.05 * numbers[["predicted", "observed_high"]].max(axis=None))
    for panel, (name, bins) in zip(panels, by_model, strict=True):
        color = MODEL_STYLES[name]["color"]
        panel.plot([0, end], [0, end], **DASHED)
        panel.vlines(bins["predicted"], bins["observed_low"], bins["observed_high"], color, linewidth=1)
        panel.plot(bins["predicted"], bins["observed"], "o", color=color, markersize=4, clip_on=False)
        panel.set(xlabel=f"Predicted risk{by_when}", ylabel="Observed risk", title=name.capitalize())
        panel.set(xlim=(0, end), ylim=(0, end), aspect="equal")
    return figure


@styled()
def decision_plot(numbers: pd.DataFrame, by_when: str) -> Figure:
    """It ends a little after the last threshold at which any model is of use."""
    benefits = numbers.set_index("threshold")
    top = benefits.max(axis=None)
    useful = benefits.index[benefits.max(axis=1) > 0.05 * top]
    figure, panel = new_figure(*_SIZE_IN)
    panel.plot(benefits["everyone"], color=GRAY, linewidth=1, label="act on everyone")
    panel.axhline(0, color=INK, linewidth=0.8, label="act on nobody")
    for name in benefits.columns.drop("everyone"):
        panel.plot(benefits[name], label=name, **MODEL_STYLES[name])
    panel.set(xlabel=f"Threshold: risk{by_when}", ylabel="Net benefit")
    panel.set(xlim=(0, min(1.0, max(useful, default=0) + 0.1)), ylim=(-0.2 * abs(top), 1.1 * abs(top)))
    figure.legend(loc="outside upper center", ncols=3, fontsize=SMALLEST_PT, columnspacing=1)
    return figure


@styled()
def auc_plot(numbers: pd.DataFrame, time_unit: str) -> Figure:
    figure, panel = new_figure(*_SIZE_IN)
    panel.axhline(0.5, **DASHED)
    for name, rows in numbers.groupby("model", sort=False):
        style = MODEL_STYLES[name]
        panel.plot(rows["time"], rows["value"], marker="o", markersize=3, label=name, **style)
        panel.fill_between(rows["time"], rows["ci_low"], rows["ci_high"], color=style["color"], alpha=0.1, linewidth=0)
    panel.set(xlabel=f"Time ({time_unit})" if time_unit else "Time", ylabel="Time-dependent AUC")
    panel.set_ylim(np.nanmin([0.45, *numbers["ci_low"]]) - 0.02, 1)
    figure.legend(loc="outside upper center", ncols=3, fontsize=SMALLEST_PT, columnspacing=1)
    return figure
