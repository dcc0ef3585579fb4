"""The forest plot, and Kaplan-Meier curves with numbers at risk."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from vbiopsy.report.style import BLUE, GRAY, GREEN, INK, LIGHT, ORANGE, PAGE_WIDTH_IN, RED, new_figure, styled
from vbiopsy.report.words import format_ratio
from vbiopsy.stats.outcomes.kaplan_meier import Curve

GROUP_COLORS = {1: (INK,), 2: (BLUE, RED), 3: (BLUE, ORANGE, RED), 4: (BLUE, GREEN, ORANGE, RED)}
NAME_CHARACTERS = 46
WIDEST_RATIO = 100


@dataclass(frozen=True)
class Panel:
    title: str
    curves: Sequence[Curve]
    lines: str = ""


def format_p(p: float) -> str:
    return f"{p:.3f}" if p >= 0.001 else f"{p:.0e}"


@styled()
def forest(effects: pd.DataFrame, ratio_name: str, fdr: float) -> Figure:
    figure, (plot, numbers) = new_figure(
        PAGE_WIDTH_IN, 0.85 + 0.22 * len(effects), ncols=2, sharey=True, width_ratios=(5, 3)
    )
    for row, effect in enumerate(effects.itertuples()):
        color = BLUE if effect.q <= fdr else GRAY
        plot.plot([effect.ci_low, effect.ci_high], [row, row], color=color, linewidth=1.2)
        plot.plot(
            effect.ratio, row, "s", color=color, markerfacecolor=color if color == BLUE else "white", markersize=4
        )
        numbers.text(0.05, row, format_ratio(effect.ratio, effect.ci_low, effect.ci_high), va="center", fontsize=8)
        numbers.text(0.95, row, format_p(effect.q), va="center", ha="right", fontsize=8)
    numbers.text(0.05, -1, f"{ratio_name.capitalize()} (95% CI)", va="center", fontsize=8, weight="bold")
    numbers.text(0.95, -1, "q", va="center", ha="right", fontsize=8, weight="bold")
    numbers.set_axis_off()

    reach = np.clip(max(effects["ci_high"].max(), 1 / max(effects["ci_low"].min(), 1e-9)) * 1.05, 2.1, WIDEST_RATIO)
    plot.axvline(1, color=LIGHT, linewidth=1, zorder=0)
    plot.set(xscale="log", xlim=(1 / reach, reach), ylim=(len(effects) - 0.4, -1.4))
    plot.set_xlabel(f"{ratio_name.capitalize()} per standard deviation")
    plot.xaxis.set_major_locator(
        LogLocator(subs=(1, 1.5, 2, 3, 5, 7) if reach < 4 else (1, 2, 5) if reach < 25 else (1,))
    )
    plot.xaxis.set_major_formatter(FuncFormatter(lambda ratio, _: f"{ratio:g}"))
    plot.xaxis.set_minor_formatter(NullFormatter())
    plot.set_yticks(range(len(effects)), [_shortened(name, NAME_CHARACTERS) for name in effects["name"]])
    plot.tick_params(axis="y", length=0)
    plot.spines["left"].set_visible(False)
    return figure


@styled()
def kaplan_meier(panels: Sequence[Panel], time_unit: str) -> Figure:
    """One row of at most two panels."""
    groups = max(len(panel.curves) for panel in panels)
    figure, axes = new_figure(
        PAGE_WIDTH_IN / 2 * len(panels),
        3.3 + 0.18 * groups,
        nrows=2,
        ncols=len(panels),
        squeeze=False,
        height_ratios=(2.3, 0.17 * groups),
    )
    for panel, plot, at_risk in zip(panels, *axes, strict=True):
        _draw_panel(panel, plot, at_risk)
        plot.set_xlabel(f"Time ({time_unit})" if time_unit else "Time")
    return figure


def _draw_panel(panel: Panel, plot: Axes, at_risk: Axes) -> None:
    end = max(curve.time.max() for curve in panel.curves) or 1
    ticks = [tick for tick in MaxNLocator(6, steps=(1, 2, 3, 5, 6, 10)).tick_values(0, end) if 0 <= tick <= end]
    colors = GROUP_COLORS[len(panel.curves)]
    for row, (curve, color) in enumerate(zip(panel.curves, colors, strict=True)):
        steps, censored = curve.steps, np.unique(curve.time[~curve.event])
        label = f"{curve.label} ({curve.event.sum()} of {len(curve.event)} with the event)"
        # An event at time 0 is a drop from 1.
        plot.step(np.r_[0, steps.index], np.r_[1, steps["survival"]], where="post", color=color, lw=1.3, label=label)
        plot.fill_between(steps.index, steps["low"], steps["high"], step="post", color=color, alpha=0.12, linewidth=0)
        plot.plot(censored, steps["survival"].loc[censored], "|", color=color, markersize=3.5, markeredgewidth=0.5)
        for tick in ticks:
            at_risk.text(tick, row, str(curve.at_risk(tick)), ha="center", va="center", fontsize=8, color=color)

    limits = (-0.04 * end, 1.03 * end)
    plot.set(xlim=limits, xticks=ticks, ylim=(0, 1.03), ylabel="Share without the event")
    plot.set_title(_shortened(panel.title, NAME_CHARACTERS - 4), pad=18 if panel.lines else 6)
    plot.text(0, 1.025, panel.lines, transform=plot.transAxes, fontsize=7.5)
    mostly_high = min(curve.steps["survival"].iloc[: len(curve.steps) // 2 + 1].min() for curve in panel.curves) > 0.5
    plot.legend(loc="lower left" if mostly_high else "upper right", handlelength=1.2, fontsize=7.5)
    at_risk.set(xlim=limits, xticks=[], ylim=(len(panel.curves) - 0.5, -0.5))
    at_risk.set_yticks(range(len(panel.curves)), [curve.label for curve in panel.curves])
    at_risk.set_title("Number at risk", fontsize=8, pad=3)
    at_risk.tick_params(length=0, pad=6)
    at_risk.spines[:].set_visible(False)


def _shortened(name: str, most: int) -> str:
    """Long names lose their middle, since both ends tell scores apart and the end may hold a mark."""
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-(most // 2 - 1) :]}"
