"""A generator's training, as curves and sample tiles."""

import numpy as np
import pandas as pd

from vbiopsy.report.page import Section
from vbiopsy.report.plots import loss_plot, sheet_plot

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


def training_section(history: pd.DataFrame, sheet: np.ndarray) -> Section:
    drawn = history.set_index(history["images"] / 1000)
    curves = loss_plot(
        {title: drawn[column] for column, title in TITLES.items() if column in history},
        "Tiles drawn (thousands)",
        "Means between checkpoints, on training tiles. Variety is how much drawn tiles differ.",
    )
    caption = (
        "Training tiles, each above the synthetic tile drawn from its features. This is no held-out test."
        if "feature_l1" in history or "sketch" in history
        else "Rows of training tiles, above rows of unrelated synthetic tiles that were drawn from noise."
    )
    return Section("Training", [curves, sheet_plot(sheet, caption)])
