"""Plots that several pages draw."""

import numpy as np

from vbiopsy.report.page import Plot
from vbiopsy.report.style import PAGE_WIDTH_IN, new_figure


def sheet_plot(sheet: np.ndarray, caption: str) -> Plot:
    figure, panel = new_figure(PAGE_WIDTH_IN, PAGE_WIDTH_IN * sheet.shape[0] / sheet.shape[1])
    panel.imshow(sheet)
    panel.set_axis_off()
    return Plot.of(figure, caption)
