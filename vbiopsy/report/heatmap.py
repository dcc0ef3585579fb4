"""Where on a slide a scorer looks, and what it makes of each tile."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from matplotlib.collections import PolyCollection
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from shapely.geometry.base import BaseGeometry

from vbiopsy.histology.thumbnail import Overview
from vbiopsy.report.colors import RED
from vbiopsy.report.style import PAGE_WIDTH_IN, new_figure, styled
from vbiopsy.report.words import short_name

DEFAULT_HEATMAPS = 2

MOST_HEATMAPS = 12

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


@dataclass(frozen=True)
class TileMap:
    name: str
    values: np.ndarray
    norm: Normalize
    colors: str
    label: str
    outline: BaseGeometry | None = None


def attention_map(attention: np.ndarray) -> TileMap:
    share = np.maximum(attention * len(attention), 1e-6)
    reach = 2 ** int(np.clip(np.ceil(np.log2(share.max())), 1, 8))
    return TileMap("Attention", share, LogNorm(1 / reach, reach), "magma", "times an equal share")


def heatmap_figure(
    layout: TileLayout, attention: np.ndarray, tile_scores: np.ndarray, title: str, meaning: str, is_probability: bool
) -> Figure:
    norm = Normalize(0, 1) if is_probability else Normalize()
    return maps_figure(
        layout, title, [attention_map(attention), TileMap("Each tile alone", tile_scores, norm, "viridis", meaning)]
    )


@styled()
def maps_figure(layout: TileLayout, title: str, maps: Sequence[TileMap]) -> Figure:
    left, right, bottom, top = layout.extent_px
    panels = len(maps) + bool(layout.overview)
    height_in = float(np.clip(0.95 * PAGE_WIDTH_IN / panels * (bottom - top) / (right - left), 1, 4.5))
    figure, (axes,) = new_figure(PAGE_WIDTH_IN, height_in + 1.15, ncols=panels, squeeze=False)
    figure.suptitle(title, x=0.005, ha="left", fontweight="bold", fontsize=10)
    for panel in axes:
        if layout.overview:
            image = layout.overview.image if panel is axes[0] else layout.overview.image.convert("L").convert("RGB")
            panel.imshow(image, extent=layout.extent_px)
        panel.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", anchor="S")
        panel.set_axis_off()

    squares = layout.centers_px[:, None] + _CORNERS * layout.side_px
    for panel, one in zip(axes[-len(maps) :], maps, strict=True):
        drawn = PolyCollection(
            list(squares), array=one.values, norm=one.norm, cmap=one.colors, alpha=0.85, antialiased=False
        )
        panel.add_collection(drawn, autolim=False)
        panel.set_title(one.name, fontweight="normal")
        bar = figure.colorbar(drawn, ax=panel, location="bottom", shrink=0.85, aspect=30, pad=0.02)
        bar.set_label(short_name(one.label, 55), fontsize=8)
        bar.ax.tick_params(labelsize=8)
        if isinstance(one.norm, LogNorm):
            reach = one.norm.inverse(1)
            bar.set_ticks([1 / reach, 1, reach], labels=[f"1/{reach:.0f}", "1", f"{reach:.0f}"])
            bar.minorticks_off()
        for ring in shapely.get_rings(shapely.get_parts(one.outline)):
            for outlined in {panel, axes[0]}:
                outlined.plot(*ring.xy, color=RED, linewidth=1.2)
    if layout.overview:
        axes[0].set_title("Slide", fontweight="normal")
    return figure
