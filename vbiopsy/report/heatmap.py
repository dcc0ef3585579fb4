"""Where on a slide a scorer looks, and what it makes of each tile."""

from dataclasses import dataclass

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from vbiopsy.histology.thumbnail import Overview
from vbiopsy.report.style import PAGE_WIDTH_IN, new_figure, styled

_CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2


@dataclass(frozen=True)
class TileLayout:
    centers_px: np.ndarray
    side_px: float
    overview: Overview | None
    """None for a stored bag, which has positions but no pixels."""

    @property
    def extent_px(self) -> tuple[float, float, float, float]:
        """Left, right, bottom, top."""
        if self.overview:
            start = np.array(self.overview.corner, float)
            end = start + np.array(self.overview.image.size) * self.overview.downsample
        else:
            start, end = self.centers_px.min(axis=0) - self.side_px, self.centers_px.max(axis=0) + self.side_px
        return start[0], end[0], end[1], start[1]


@styled()
def heatmap_figure(
    layout: TileLayout, attention: np.ndarray, tile_scores: np.ndarray, title: str, meaning: str, is_probability: bool
) -> Figure:
    left, right, bottom, top = layout.extent_px
    panels = 3 if layout.overview else 2
    height_in = float(np.clip(0.95 * PAGE_WIDTH_IN / panels * (bottom - top) / (right - left), 1, 4.5))
    figure, axes = new_figure(PAGE_WIDTH_IN, height_in + 1.15, ncols=panels)
    figure.suptitle(title, x=0.005, ha="left", fontweight="bold", fontsize=10)
    for panel in axes:
        if layout.overview:
            image = layout.overview.image if panel is axes[0] else layout.overview.image.convert("L").convert("RGB")
            panel.imshow(image, extent=layout.extent_px)
        panel.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", anchor="S")
        panel.set_axis_off()

    share = np.maximum(attention * len(attention), 1e-6)
    reach = 2 ** int(np.clip(np.ceil(np.log2(share.max())), 1, 8))
    maps = (
        ("Attention", share, LogNorm(1 / reach, reach), "magma", "times an equal share"),
        ("Each tile alone", tile_scores, Normalize(0, 1) if is_probability else Normalize(), "viridis", meaning),
    )
    squares = layout.centers_px[:, None] + _CORNERS * layout.side_px
    for panel, (name, values, norm, colors, label) in zip(axes[-2:], maps, strict=True):
        drawn = PolyCollection(list(squares), array=values, norm=norm, cmap=colors, alpha=0.85, antialiased=False)
        panel.add_collection(drawn, autolim=False)
        panel.set_title(name, fontweight="normal")
        bar = figure.colorbar(drawn, ax=panel, location="bottom", shrink=0.85, aspect=30, pad=0.02)
        bar.set_label(label if len(label) <= 55 else f"{label[:54]}…", fontsize=8)
        bar.ax.tick_params(labelsize=8)
        if isinstance(norm, LogNorm):
            bar.set_ticks([1 / reach, 1, reach], labels=[f"1/{reach}", "1", str(reach)])
            bar.minorticks_off()
    if layout.overview:
        axes[0].set_title("Slide", fontweight="normal")
    return figure
