"""The forest plot, and Kaplan-Meier curves with numbers at risk."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from vbiopsy.report.accuracy import estimates_in
from vbiopsy.report.colors import BLUE, GREEN, INK, ORANGE, RED
from vbiopsy.report.plots import interval_plot, ratio_ticks
from vbiopsy.report.style import COLUMN_IN, SMALLEST_PT, new_figure, styled, wrapped
from vbiopsy.report.words import format_p, format_ratio, short_name
from vbiopsy.stats.outcomes.kaplan_meier import Curve

GROUP_COLORS = {1: (INK,), 2: (BLUE, RED), 3: (BLUE, ORANGE, RED), 4: (BLUE, GREEN, ORANGE, RED)}
_GROUP_LINES = ("-", (0, (4, 1)), (0, (1, 1)), (0, (4, 1, 1, 1)))  # for a paper printed in gray
CURVE_LEGEND = "Bands are pointwise 95% intervals, and ticks are censored patients."
WIDEST_RATIO = 100
LEAST_P = 1e-300
"""In these figures, a small p keeps its size."""


def forest(effects: pd.DataFrame, ratio_name: str, fdr: float) -> Figure:
    ratios = estimates_in(effects, "ratio", "ci")
    reach = np.clip(max(effects["ci_high"].max(), 1 / max(effects["ci_low"].min(), 1e-9)) * 1.05, 2.1, WIDEST_RATIO)
    texts = {
        f"{ratio_name.capitalize()} (95% CI)": [format_ratio(ratio) for ratio in ratios],
        "q": [format_p(q, least=LEAST_P) for q in effects["q"]],
    }
    figure = interval_plot(effects["name"], ratios, reference=1, emphasized=effects["q"] <= fdr, texts=texts)
    figure.axes[0].set(
        xscale="log", xlim=(1 / reach, reach), xlabel=f"{ratio_name.capitalize()} per standard deviation"
    )
    ratio_ticks(figure.axes[0].xaxis, reach**2)
    return figure


@styled()
def kaplan_meier(title: str, curves: Sequence[Curve], time_unit: str, lines: Sequence[str] = ()) -> Figure:
    """`lines` stand under the title."""
    height_in = 2.9 + 0.3 * len(curves) + 0.13 * len(lines)
    figure, (plot, at_risk) = new_figure(COLUMN_IN, height_in, nrows=2, height_ratios=(2.0, 0.16 * len(curves)))
    end = max(curve.time.max() for curve in curves) or 1
    ticks = [tick for tick in MaxNLocator(5, steps=(1, 2, 3, 5, 6, 10)).tick_values(0, end) if 0 <= tick <= end]
    colors = GROUP_COLORS[len(curves)]
    for row, (curve, color) in enumerate(zip(curves, colors, strict=True)):
        steps = curve.steps
        censored = np.unique(curve.time[~curve.event])
        label = f"{curve.label} ({curve.event.sum()} of {len(curve.event)} with the event)"
        # An event at time 0 is a drop from 1.
        line = {"color": color, "linestyle": _GROUP_LINES[row], "linewidth": 1.3, "label": label}
        plot.step(np.r_[0, steps.index], np.r_[1, steps["survival"]], where="post", **line)
        plot.fill_between(steps.index, steps["low"], steps["high"], step="post", color=color, alpha=0.12, linewidth=0)
        plot.plot(censored, steps["survival"].loc[censored], "|", color=color, markersize=3.5, markeredgewidth=0.5)
        for tick in ticks:
            at_risk.text(tick, row, str(curve.at_risk(tick)), ha="center", va="center", fontsize=8, color=color)

    limits = (-0.04 * end, 1.03 * end)
    plot.set(xlim=limits, xticks=ticks, ylim=(0, 1.03), ylabel="Share without the event")
    plot.set_xlabel(f"Time ({time_unit})" if time_unit else "Time")
    plot.set_title(
        "\n".join(wrapped(short_name(title, 64), COLUMN_IN - 0.7, 8.5, "bold")), fontsize=8.5, pad=6 + 9 * len(lines)
    )
    plot.text(0, 1.025, "\n".join(lines), transform=plot.transAxes, fontsize=SMALLEST_PT)
    figure.legend(loc="outside lower center", fontsize=SMALLEST_PT, labelspacing=0.2)
    at_risk.set(xlim=limits, xticks=[], ylim=(len(curves) - 0.5, -0.5))
    at_risk.set_yticks(range(len(curves)), [curve.label for curve in curves])
    at_risk.set_title("Number at risk", fontsize=8, pad=3)
    at_risk.tick_params(length=0, pad=6)
    at_risk.spines[:].set_visible(False)
    return figure


def curve_numbers(curves: Sequence[Curve]) -> pd.DataFrame:
    return pd.concat([curve.table() for curve in curves], ignore_index=True)
