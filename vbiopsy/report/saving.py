"""A figure as a file of its own."""

import io
import math
import warnings
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.text import Text

from vbiopsy.core.files import atomic_file
from vbiopsy.report.style import MISSING_GLYPH, styled

PLOT_DPI = 200
PAPER_DPI = 300
LEAST_LABEL_PX = 9
# Without a date or a version, the same figure gives the same file.
_METADATA = {
    "png": {"Software": None},
    "svg": {"Date": None, "Creator": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
}


@dataclass(frozen=True, eq=False)
class FigureFiles:
    name: str
    svg: bytes
    pdf: bytes
    numbers: pd.DataFrame

    @classmethod
    def of(cls, name: str, figure: Figure, numbers: pd.DataFrame) -> "FigureFiles":
        svg = rendered(figure, "svg", PAPER_DPI)
        figure.set_layout_engine(None)  # laying it out is most of the work, and is done
        return cls(name, svg, rendered(figure, "pdf", PAPER_DPI), numbers)


def rendered(figure: Figure, kind: str, dpi: int | None = None) -> bytes:
    content = io.BytesIO()
    with styled(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", MISSING_GLYPH)
        figure.savefig(content, format=kind, dpi=dpi or PLOT_DPI, metadata=_METADATA[kind])
    return content.getvalue()


def save_figure(figure: Figure, path: Path) -> bytes:
    """PNG or SVG, by the path's ending. Returns what was written."""
    content = rendered(figure, path.suffix.removeprefix("."))
    with atomic_file(path) as temporary:
        temporary.write_bytes(content)
    return content


def least_width_px(figure: Figure) -> int:
    """The width on a page at which the smallest label of a figure that has been drawn can just be read."""
    sizes_pt = [float(text.get_fontsize()) for text in figure.findobj(Text) if text.get_visible() and text.get_text()]
    return math.ceil(figure.get_figwidth() * 72 * LEAST_LABEL_PX / min(sizes_pt, default=math.inf))
