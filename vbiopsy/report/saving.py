"""A figure as a file of its own."""

import warnings
from pathlib import Path

from matplotlib.figure import Figure

from vbiopsy.core.files import atomic_file
from vbiopsy.report.page import PLOT_DPI
from vbiopsy.report.style import styled


def save_figure(figure: Figure, path: Path) -> None:
    """PNG or SVG, by the path's ending."""
    with styled(), warnings.catch_warnings(), atomic_file(path) as temporary:
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # a name in a script that the font lacks
        figure.savefig(temporary, dpi=PLOT_DPI)
