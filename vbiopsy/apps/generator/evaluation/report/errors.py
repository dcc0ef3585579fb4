"""Feature errors beside their baselines, and the tiles that have the largest."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from vbiopsy.learn.tile_sets import Tiles
from vbiopsy.report.accuracy import estimates_in, interval_column
from vbiopsy.report.page import Cards, Plot, Section, Table, Text
from vbiopsy.report.plots import interval_plot
from vbiopsy.report.redrawn import redrawn_card
from vbiopsy.report.words import counted

WORST_SHOWN = 9
TYPICAL_SHOWN = 6
MOST_COHORTS_DRAWN = 40
HEADINGS = {"sd": "SD", "nearest_tile": "nearest tile", "self_retrieval": "finds its source"}


def errors_section(errors: pd.DataFrame, training_tiles: int) -> Section:
    """From `cohort_errors`. With no training tiles, other patients' tiles stood in for them."""
    source = counted(training_tiles, "training tile") if training_tiles else "the other patients' tiles"
    text = (
        "Feature L1 is the mean absolute difference between the features of a real tile and of the tile drawn from "
        f"them. Two answers need no generator: the mean of {source} (the constant), and the nearest of them."
    )
    if not training_tiles:
        text += " They stand in for the training tiles, which were not given (--training)."
    table = errors[["cohort", "patients", "tiles", "sd", "constant", "nearest_tile", "unrelated", "self_retrieval"]]
    table = table.rename(columns=HEADINGS)
    table.insert(3, "redrawn (95% CI)", interval_column(errors, "feature_l1", "ci", "#.4g"))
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


def _plot(errors: pd.DataFrame) -> Plot:
    shares = errors.select_dtypes("number").div(errors["unrelated"], axis=0)
    figure = interval_plot(
        errors["cohort"],
        estimates_in(shares, "feature_l1", "ci"),
        reference=1,
        marks={"constant": shares["constant"], "nearest tile": shares["nearest_tile"]},
        xlabel="feature L1, as a share of that of unrelated tiles",
        xlim=(0, None),
    )
    return Plot.of(figure, "Redrawn tiles are blue. A generator earns its place to the left of both baselines.")
