"""HistoXGAN beside its comparators: the table, the tiles and the training curves."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from vbiopsy.report.page import Plot, Section, Table, Text
from vbiopsy.report.plots import sheet_plot
from vbiopsy.report.style import PAGE_WIDTH_IN, new_figure, styled

CURVE_POINTS = 40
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
    ranked, baselines = table[:METHODS].sort_values("feature_l1"), table[METHODS:]
    methods, others = (
        ", ".join(f"{row.method} {row.feature_l1:.3g}" for row in rows.itertuples()) for rows in (ranked, baselines)
    )
    return f"Feature L1 on held-out tiles, lowest first: {methods}. With no generator: {others.lower()}."


def comparison_sections(
    table: pd.DataFrame, by_cohort: pd.DataFrame, sheet: np.ndarray, curves: Mapping[str, pd.Series], effort: str
) -> list[Section]:
    over = [f"{row.over_histoxgan:+.4f} ({row.over_low:+.4f} to {row.over_high:+.4f})" for row in table.itertuples()]
    shown = table.assign(over=["–", *(text.replace("-", "−") for text in over[1:])])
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


@styled()
def _curves(curves: Mapping[str, pd.Series]) -> Plot:
    figure, axes = new_figure(PAGE_WIDTH_IN, 2.1, ncols=len(curves))
    for panel, (name, curve) in zip(axes, curves.items(), strict=True):
        points = curve.rename_axis("images").reset_index()
        points = points.groupby(np.arange(len(points)) * CURVE_POINTS // len(points)).mean()
        panel.plot(points["images"] / 1000, points[curve.name], marker=".", markersize=3, linewidth=1)
        panel.set(
            title=name, xlabel="Tiles drawn (thousands)", ylabel="LPIPS" if curve.name == "lpips" else "Feature L1"
        )
    return Plot.of(figure, "Losses on training tiles. A method whose curve still falls would gain from more training.")
