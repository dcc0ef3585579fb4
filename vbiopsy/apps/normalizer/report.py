"""A stain normalizer's effect on held-out tiles, and its training."""

import numpy as np
import pandas as pd

from vbiopsy.apps.normalizer.checks import Restained
from vbiopsy.report.colors import BLUE, LIGHT, ORANGE
from vbiopsy.report.page import Block, Plot, Section, Table, Text
from vbiopsy.report.plots import loss_plot, sheet_plot
from vbiopsy.report.style import PAGE_WIDTH_IN, new_figure, styled
from vbiopsy.report.tile_rows import named_rows
from vbiopsy.report.words import worded

AXES = ("Lightness (L*)", "Green to red (a*)", "Blue to yellow (b*)")
TILES_SHOWN = 7
BINS = 40


def normalizer_sections(
    summary: str, table: pd.DataFrame, source: Restained, target: Restained, wanted: np.ndarray, history: pd.DataFrame
) -> list[Section]:
    """`wanted` are the colors of the target's training tiles."""
    rows = {
        "Source": source.before,
        "Source, normalized": source.after,
        "Target": target.before,
        "Target, normalized": target.after,
    }
    caption = (
        "The gaps are to the tissue colors of the target's training tiles, in CIELAB units; the target's own gap "
        "shows how much is chance. The change is in gray levels. The structure is the median correlation of a tile's "
        "brightness before and after."
    )
    held_out: list[Block] = [
        Text(summary),
        sheet_plot(named_rows(rows, TILES_SHOWN), "Held-out tiles, each above itself normalized."),
        Table(worded(table), caption),
        _colors(source, wanted),
    ]
    caption = "Losses, unweighted. A discriminator that cannot tell the stains apart scores 0.25."
    curves = loss_plot({name.capitalize(): history[name] for name in history}, "Step", caption)
    return [Section("Held-out tiles", held_out), Section("Training", [curves])]


@styled()
def _colors(source: Restained, wanted: np.ndarray) -> Plot:
    figure, axes = new_figure(PAGE_WIDTH_IN, 2.2, ncols=len(AXES))
    for axis, (panel, name) in enumerate(zip(axes, AXES, strict=True)):
        target, before, after = (colors[:, axis] for colors in (wanted, source.colors_before, source.colors_after))
        style = {"bins": np.histogram_bin_edges(np.concatenate([target, before, after]), BINS), "density": True}
        panel.hist(target, color=LIGHT, label="Target", **style)
        panel.hist(before, color=ORANGE, histtype="step", label="Source", **style)
        panel.hist(after, color=BLUE, histtype="step", label="Source, normalized", **style)
        panel.set(xlabel=name, yticks=[])
    axes[0].set(ylabel="Share of pixels")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return Plot.of(figure, "The colors of tissue. What was glass before normalizing is left out.")
