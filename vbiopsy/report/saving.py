"""A figure as a file of its own."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from matplotlib.text import Text

from vbiopsy.core.files import atomic_file
from vbiopsy.report.style import MISSING_GLYPH, styled

PLOT_DPI = 200
PAPER_DPI = 300
LEAST_LABEL_PX = 9
SMALL_FONTS = Path(__file__).parent / "fonts"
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
        _settle_layout(figure)
        svg = rendered(figure, "svg", PAPER_DPI)
        _use_small_fonts(figure)
        return cls(name, svg, rendered(figure, "pdf", PAPER_DPI), numbers)


def _settle_layout(figure: Figure) -> None:
    """Otherwise each file would start with a layout of its own, and a trial drawing."""
    engine = figure.get_layout_engine()
    if engine is not None:
        FigureCanvasSVG(figure)  # text is then measured as in the files: in points, and not fitted to pixels
        figure.set_dpi(72)
        with _drawing():
            engine.execute(figure)
        figure.set_layout_engine(None)


def _use_small_fonts(figure: Figure) -> None:
    """The same letters, from files that are several times quicker to embed. Other scripts keep the whole font."""
    for text in _shown_texts(figure):
        font = text.get_fontproperties()
        small = SMALL_FONTS / Path(findfont(font)).name
        if _letters_in(small).issuperset(text.get_text().replace("\n", "")):
            font = font.copy()  # `findfont` keeps the one that it was given, as a key
            font.set_file(small)
            text.set_fontproperties(font)


@cache
def _letters_in(font: Path) -> frozenset[str]:
    return frozenset(map(chr, get_font(font).get_charmap()) if font.is_file() else ())


def _shown_texts(figure: Figure) -> list[Text]:
    return [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]


@contextmanager
def _drawing() -> Iterator[None]:
    with styled(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", MISSING_GLYPH)
        yield


def rendered(figure: Figure, kind: str, dpi: int | None = None) -> bytes:
    content = io.BytesIO()
    with _drawing():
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
    sizes_pt = [float(text.get_fontsize()) for text in _shown_texts(figure)]
    return math.ceil(figure.get_figwidth() * 72 * LEAST_LABEL_PX / min(sizes_pt, default=math.inf))
