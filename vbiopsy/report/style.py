"""The look of every figure."""

import textwrap
import warnings
from functools import partial
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.rcsetup import cycler
from matplotlib.textpath import text_to_path

from vbiopsy.report.colors import BLUE, GREEN, INK, ORANGE, PURPLE, RED, SKY

PAGE_WIDTH_IN = 9.0
COLUMN_IN, TWO_COLUMNS_IN = 89 / 25.4, 183 / 25.4
"""A journal's figures."""
SMALLEST_PT = 7
MISSING_GLYPH = "Glyph .* missing from"
"""The warning for a name in a script that the font lacks."""
_COLORS = cycler(color=[BLUE, ORANGE, GREEN, RED, PURPLE, SKY])
CURVE_STYLES = cycler(linestyle=["-", ":"]) * _COLORS


def new_figure(width_in: float, height_in: float, **subplots: Any) -> tuple[Figure, Any]:
    """A figure and its axes, as from `subplots`. It leaves pyplot and the user's own style alone."""
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(width_in, height_in), layout="constrained")
        axes = figure.subplots(**subplots)
    for panel in figure.axes:
        panel.tick_params(labelsize=8, colors=INK, length=3, width=0.6)
    return figure, axes


def text_width_in(text: str, size_pt: float, weight: str = "normal") -> float:
    """A count of letters will not do: a name in capitals is a quarter wider than in small ones."""
    font = FontProperties(size=size_pt, weight=weight)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", MISSING_GLYPH)
        return max(text_to_path.get_text_width_height_descent(line, font, False)[0] for line in text.split("\n")) / 72


def wrapped(text: str, width_in: float, size_pt: float, weight: str = "normal", indent: str = "") -> list[str]:
    """Lines of as many letters as fit. `indent` begins all but the first."""
    letters = round(2 * 72 * width_in / size_pt)
    while True:
        lines = textwrap.wrap(text, letters, subsequent_indent=indent)
        if text_width_in("\n".join(lines), size_pt, weight) <= width_in:
            return lines
        letters -= 1


STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.labelsize": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.edgecolor": INK,
    "axes.labelcolor": INK,
    "axes.facecolor": "white",
    "axes.grid": False,
    "axes.prop_cycle": _COLORS,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "figure.facecolor": "white",
    "lines.linewidth": 1.4,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "text.color": INK,
    "text.parse_math": False,
    "svg.fonttype": "none",  # text stays text, which an editor can change
    "pdf.fonttype": 42,
    "svg.hashsalt": "vbiopsy",  # or the same figure would give another file each time
}

# Decorate a function that draws with @styled(), so that its titles, legends and users' text follow the style too.
styled = partial(mpl.rc_context, STYLE)
