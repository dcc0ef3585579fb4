"""A generator's training, as curves and sample tiles."""

import numpy as np
import pandas as pd

from vbiopsy.report.page import Plot, Section
from vbiopsy.report.plots import sheet_plot
from vbiopsy.report.style import PAGE_WIDTH_IN, new_figure, styled

TITLES = {
    "sketch": "Sketcher's loss",
    "painting": "Painter's loss",
    "feature_l1": "Feature L1",
    "adversarial": "Adversarial loss",
    "discriminator": "Discriminator's loss",
    "variety": "Variety (real tiles: 1)",
    "real_sign": "Mean sign on real tiles",
    "augmentation": "Share augmented (p)",
    "r1": "R1 penalty",
    "path_length": "Path length",
}
PANELS_ACROSS = 4


@styled()
def training_section(history: pd.DataFrame, sheet: np.ndarray) -> Section:
    columns = [column for column in TITLES if column in history]
    rows = -(-len(columns) // PANELS_ACROSS)
    figure, axes = new_figure(PAGE_WIDTH_IN, 2.0 * rows, nrows=rows, ncols=PANELS_ACROSS)
    for panel, column in zip(axes.flat, columns, strict=False):
        known = history.dropna(subset=column)
        panel.plot(known["images"] / 1000, known[column], marker=".", markersize=3, linewidth=1)
        panel.set(title=TITLES[column], xlabel="Tiles drawn (thousands)")
    for panel in axes.flat[len(columns) :]:
        panel.remove()
    curves = Plot.of(figure, "Means between checkpoints, on training tiles. Variety is how much drawn tiles differ.")
    caption = (
        "Training tiles, each above the synthetic tile drawn from its features. This is no held-out test."
        if "feature_l1" in history or "sketch" in history
        else "Rows of training tiles, above rows of unrelated synthetic tiles that were drawn from noise."
    )
    return Section("Training", [curves, sheet_plot(sheet, caption)])
