"""The blocks that a report is made of, and the page that holds them."""

import base64
import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from vbiopsy.report.words import MISSING, format_number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOT_DPI = 200
SCREEN_DPI = 104
MOST_TABLE_ROWS = 2000


def data_uri(kind: str, content: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Notice:
    text: str


@dataclass(frozen=True)
class Plot:
    uri: str
    width_px: int
    caption: str

    @classmethod
    def of(cls, figure: "Figure", caption: str) -> "Plot":
        from vbiopsy.report.style import styled

        content = io.BytesIO()
        with styled(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")  # a name in a script that the font lacks
            figure.savefig(content, format="png", dpi=PLOT_DPI, metadata={"Software": None})
        return cls(data_uri("png", content), round(figure.get_figwidth() * SCREEN_DPI), caption)


@dataclass(frozen=True)
class Picture:
    uri: str
    label: str
    large: bool = False
    """Three times as wide as the others of its card."""

    @classmethod
    def of(cls, pixels: np.ndarray, label: str, most_px: int = 256) -> "Picture":
        image = Image.fromarray(pixels)
        image.thumbnail((most_px, most_px))
        content = io.BytesIO()
        image.save(content, "WEBP", quality=80, method=2)
        return cls(data_uri("webp", content), label)

    @classmethod
    def moving(cls, frames: Sequence[Image.Image], label: str, frame_ms: int, width_px: int) -> "Picture":
        size = width_px, round(frames[0].height * width_px / frames[0].width)
        first, *rest = (frame.resize(size, Image.Resampling.BILINEAR) for frame in frames)
        content = io.BytesIO()
        first.save(content, "WEBP", save_all=True, append_images=rest, duration=frame_ms, quality=65, method=0)
        return cls(data_uri("webp", content), label)


@dataclass(frozen=True)
class Card:
    title: str
    pictures: Sequence[Picture] = ()
    lines: Sequence[str] = ()
    warning: str = ""


@dataclass(frozen=True)
class Cards:
    cards: Sequence[Card]
    picture_px: int = 128
    """Width at which each picture is shown."""
    shown: int = 12
    """The rest are folded away."""
    folded_as: str = ""
    """What unfolds them, if not their number."""


@dataclass(frozen=True, eq=False)
class Table:
    frame: pd.DataFrame
    caption: str
    shown: int = 15
    """Further rows are folded away."""

    @property
    def numeric(self) -> list[bool]:
        return [pd.api.types.is_numeric_dtype(kind) and kind != np.bool_ for kind in self.frame.dtypes]

    @property
    def rows(self) -> list[list[str]]:
        return [[format_cell(cell) for cell in row] for row in self.frame.head(MOST_TABLE_ROWS).itertuples(index=False)]


@dataclass(frozen=True)
class Html:
    """Blocks that `frozen` has already rendered."""

    markup: str


Block = Text | Notice | Plot | Cards | Table | Html


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def format_cell(cell: object) -> str:
    if cell is None or cell is pd.NA:
        return MISSING
    if isinstance(cell, bool | np.bool_):
        return "yes" if cell else "no"
    if isinstance(cell, float | np.floating):
        size = abs(float(cell))
        form = ",.0f" if size >= 100 or size == 0 else ".1e" if size < 0.001 else ".3f"
        return format_number(float(cell), form)
    return str(cell)


def frozen(section: Section) -> str:
    """A section's blocks as markup, which can be stored and later shown as `Html`."""
    return templates().get_template("blocks.html").render(blocks=section.blocks)


def render_page(title: str, sections: Sequence[Section], notices: Sequence[Text | str] = ()) -> str:
    """One page that loads nothing from anywhere. `notices` come first: as warnings, unless they are `Text`."""
    page = templates().get_template("page.html")
    return page.render(title=title, sections=sections, notices=notices, version=version("vbiopsy"))


@cache
def templates(package: str = "vbiopsy.report") -> Environment:
    environment = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment
