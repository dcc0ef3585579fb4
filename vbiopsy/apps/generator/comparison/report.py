"""HistoXGAN beside its comparators: the table, the tiles and the training curves."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from vbiopsy.report.accuracy import estimates_in
from vbiopsy.report.page import Plot, Section, Table, Text
from vbiopsy.report.plots import loss_plot, sheet_plot
from vbiopsy.report.words import MISSING, interval_cell

METHODS = 4
TITLES = {
    "method": "method",
    "feature_l1": "feature L1",
    "share_of_unrelated": "share of unrelated",
    "over": "less HistoXGAN's (95% CI)",
    "self_retrieval": "finds its source",
    "referee_share": "referee: share",
    "referee_kid": "referee: KID",
}


def verdict(table: pd.DataFrame) -> str:
    """`table` has the four methods, then the baselines."""
    ranked = table[:METHODS].sort_values("feature_l1")
    baselines = table[METHODS:]
    methods, others = (
        ", ".join(f"{row.method} {row.feature_l1:.3g}" for row in rows.itertuples()) for rows in (ranked, baselines)
    )
    return f"Feature L1 on held-out tiles, lowest first: {methods}. With no generator: {others.lower()}."


def comparison_sections(
    table: pd.DataFrame, by_cohort: pd.DataFrame, sheet: np.ndarray, curves: Mapping[str, pd.Series], effort: str
) -> list[Section]:
    over = [interval_cell(one, ".4f", signed=True) for one in estimates_in(table, "over_histoxgan", "over")]
    shown = table.assign(over=[MISSING, *over[1:]])
    caption = (
        f"{table['tiles'].iloc[0]:,} held-out tiles in {table['patients'].iloc[0]:,} groups, which the intervals "
        "count; they leave out the chance in training. A share is the L1 over that between unrelated tiles. A "
        "reconstruction finds its source if that is the nearest of 128 tiles. Only there is higher better."
    )
    cells = by_cohort.assign(cell=[f"{row.feature_l1:.3f} ({row.sd:.3f})" for row in by_cohort.itertuples()])
    wide = cells.pivot_table("cell", ["cohort", "tiles"], "method", aggfunc="first", sort=False).reset_index()
    return [
        Section(
            "Held-out tiles",
            [
                Text(verdict(table)),
                Table(shown[[name for name in TITLES if name in shown]].rename(columns=TITLES), caption),
                sheet_plot(sheet, "The first held-out tiles, and each method's synthetic reconstruction of them."),
                Table(wide, "Feature L1 by cohort: mean (standard deviation) over tiles."),
            ],
        ),
        Section("Training", [Text(effort), _curves(curves)]),
    ]


def _curves(curves: Mapping[str, pd.Series]) -> Plot:
    titled = {
        f"{name}\n{'LPIPS' if curve.name == 'lpips' else 'Feature L1'}": curve.set_axis(curve.index / 1000)
        for name, curve in curves.items()
    }
    caption = "Losses on training tiles. A method whose curve still falls would gain from more training."
    return loss_plot(titled, "Tiles drawn (thousands)", caption)
