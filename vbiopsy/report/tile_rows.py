"""Named rows of tiles, as one picture."""

from collections.abc import Mapping

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg

from vbiopsy.report.style import PAGE_WIDTH_IN, new_figure, styled

SHEET_DPI = 160
TILES_SHARE = 0.86
"""Of the width; the rest is for the names."""


@styled()
def named_rows(rows: Mapping[str, np.ndarray], columns: int) -> np.ndarray:
    """The first `columns` tiles of each row. All arrays are uint8 RGB."""
    figure, axes = new_figure(PAGE_WIDTH_IN, TILES_SHARE * PAGE_WIDTH_IN / columns * len(rows), nrows=len(rows))
    for panel, (name, tiles) in zip(axes, rows.items(), strict=True):
        gap = [(0, 0), (0, 0), (0, max(1, tiles.shape[1] // 32)), (0, 0)]
        panel.imshow(np.hstack(list(np.pad(tiles[:columns], gap, constant_values=255))))
        panel.set_anchor("W")
        panel.set_axis_off()
        panel.annotate(name, (0, 0.5), (-6, 0), "axes fraction", "offset points", ha="right", va="center")
    figure.set_dpi(SHEET_DPI)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]
