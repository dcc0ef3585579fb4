"""A generator's training, as curves and sample tiles."""

import numpy as np
import pandas as pd

from vbiopsy.report.page import Plot, Section
from vbiopsy.report.style import PAGE_WIDTH_IN, new_figure, styled

TITLES = {"feature_l1": "Feature L1", "adversarial": "Adversarial loss", "discriminator": "Discriminator's loss"}


@styled()
def training_section(history: pd.DataFrame, sheet: np.ndarray) -> Section:
    figure, axes = new_figure(PAGE_WIDTH_IN, 2.3, ncols=len(TITLES))
    for panel, (column, title) in zip(axes, TITLES.items(), strict=True):
        panel.plot(history["images"] / 1000, history[column], marker=".", markersize=3, linewidth=1)
        panel.set(title=title, xlabel="Tiles drawn (thousands)")
    curves = Plot.of(figure, "Losses on training tiles, averaged between checkpoints.")
    caption = "Training tiles, each above the synthetic tile drawn from its features. This is no held-out test."
    return Section("Training", [curves, sheet_plot(sheet, caption)])


def sheet_plot(sheet: np.ndarray, caption: str) -> Plot:
    figure, panel = new_figure(PAGE_WIDTH_IN, PAGE_WIDTH_IN * sheet.shape[0] / sheet.shape[1])
    panel.imshow(sheet)
    panel.set_axis_off()
    return Plot.of(figure, caption)
