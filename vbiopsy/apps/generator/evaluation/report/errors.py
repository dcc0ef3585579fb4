"""Feature errors beside their baselines, and the tiles that have the largest."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from vbiopsy.classifiers.tiles import Tiles
from vbiopsy.report.page import Cards, Plot, Section, Table, Text, format_cell
from vbiopsy.report.redrawn import redrawn_card
from vbiopsy.report.style import BLUE, GRAY, LIGHT, ORANGE, PAGE_WIDTH_IN, new_figure, styled
from vbiopsy.report.words import short_name

WORST_SHOWN, TYPICAL_SHOWN, MOST_COHORTS_DRAWN = 9, 6, 40


def errors_section(errors: pd.DataFrame, training_tiles: int) -> Section:
    """From `cohort_errors`. With no training tiles, other patients' tiles stood in for them."""
    source = f"{training_tiles:,} training tiles" if training_tiles else "the other patients' tiles"
    text = (
        "Feature L1 is the mean absolute difference between the features of a real tile and of the tile drawn from "
        f"them. Two answers need no generator: the mean of {source} (the constant), and the nearest of them."
    )
    if not training_tiles:
        text += " They stand in for the training tiles, which were not given (--training)."
    table = errors[["cohort", "patients", "tiles"]].assign(
        **{
            "redrawn (SD)": [f"{format_cell(row.feature_l1)} ({format_cell(row.sd)})" for row in errors.itertuples()],
            "95% interval": [f"{format_cell(row.ci_low)} to {format_cell(row.ci_high)}" for row in errors.itertuples()],
            "constant": errors["constant"],
            "nearest tile": errors["nearest_tile"],
            "unrelated": errors["unrelated"],
            "finds its source": errors["self_retrieval"],
        }
    )
    caption = (
        "Feature L1; lower is better. The interval counts patients. Unrelated is the L1 between two real tiles of the "
        "cohort. The last column is the share of redrawn tiles that are nearest to their own source among up to 128."
    )
    return Section("Feature error", [Text(text), _plot(errors.tail(MOST_COHORTS_DRAWN)), Table(table, caption, 40)])


def worst_section(names: Sequence[str], real: Tiles, drawn: Tiles, errors: np.ndarray) -> Section:
    order = errors.argsort()[::-1]
    middle = max((len(order) - TYPICAL_SHOWN) // 2, 0)
    worst, typical = (
        Cards([redrawn_card(names[row], real[row], drawn[row], errors[row]) for row in rows.tolist()], picture_px=142)
        for rows in (order[:WORST_SHOWN], order[middle : middle + TYPICAL_SHOWN])
    )
    return Section("Worst tiles", [Text("The largest errors."), worst, Text("Median errors, to compare."), typical])


@styled()
def _plot(errors: pd.DataFrame) -> Plot:
    figure, panel = new_figure(PAGE_WIDTH_IN * 0.8, 1.0 + 0.26 * len(errors))
    shares = errors.select_dtypes("number").div(errors["unrelated"], axis=0)
    rows = np.arange(len(errors))
    panel.hlines(rows, shares["ci_low"], shares["ci_high"], color=BLUE, lw=1.2)
    panel.plot(shares["feature_l1"], rows, "o", color=BLUE, label="redrawn", zorder=3)
    panel.plot(shares["nearest_tile"], rows, "D", color=ORANGE, markersize=5, label="nearest tile")
    panel.plot(shares["constant"], rows, "s", color=GRAY, markersize=5, label="constant")
    panel.axvline(1, color=LIGHT, lw=1, zorder=0)
    panel.set(xlim=(0, None), ylim=(len(rows) - 0.4, -0.6), xlabel="feature L1, as a share of that of unrelated tiles")
    panel.set_yticks(rows, [short_name(name) for name in errors["cohort"]])
    figure.legend(loc="outside upper center", ncols=3)
    return Plot.of(figure, "A generator earns its place to the left of both baselines.")
