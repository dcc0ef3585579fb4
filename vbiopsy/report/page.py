"""The blocks that a report is made of, and the page that holds them."""

import base64
import hashlib
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from vbiopsy.report.table_layout import WIDTHS_PX, Layout
from vbiopsy.report.words import MISSING, format_number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from vbiopsy.report.saving import FigureFiles

CSS_DPI = 96
SCREEN_DPI = 104
PAPER_ON_SCREEN_DPI = 124
MOST_TABLE_ROWS = 2000
MOST_WITHOUT_SEARCH = 10


def data_uri(kind: str, content: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Notice:
    text: str


@dataclass(frozen=True)
class Verdict:
    """The answer, which stands out at the top of a report."""

    text: str


@dataclass(frozen=True)
class Numbered:
    items: Sequence[str]


@dataclass(frozen=True)
class Plot:
    uri: str
    width_px: int
    caption: str
    least_px: int = 0
    """Any narrower and its labels could not be read, so on a phone it scrolls sideways instead."""
    print_px: int = 0
    """Its width on paper, if that is not the same."""
    files: "FigureFiles | None" = None

    @classmethod
    def of(cls, figure: "Figure", caption: str, png: bytes | None = None) -> "Plot":
        """`png` is the figure, if it has been rendered already."""
        from vbiopsy.report.saving import least_width_px, rendered

        uri = data_uri("png", io.BytesIO(png or rendered(figure, "png")))
        return cls(uri, round(figure.get_figwidth() * SCREEN_DPI), caption, least_width_px(figure))

    @classmethod
    def for_paper(cls, name: str, figure: "Figure", numbers: pd.DataFrame, caption: str) -> "Plot":
        """It is also written to figures/, as SVG and PDF beside a CSV of `numbers`."""
        from vbiopsy.report.saving import FigureFiles, least_width_px

        files = FigureFiles.of(name, figure, numbers)
        width_in = figure.get_figwidth()
        return cls(
            data_uri("svg+xml", io.BytesIO(files.svg)),
            round(width_in * PAPER_ON_SCREEN_DPI),
            caption,
            least_width_px(figure),
            round(width_in * CSS_DPI),
            files,
        )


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
    file: str = ""
    """The name under which it is also written to the results folder, if it is."""
    in_order: bool = False
    """Its rows make sense only as they stand, so it is neither searched nor sorted."""

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.frame, self.rows)

    @property
    def is_searched(self) -> bool:
        return len(self.frame) > MOST_WITHOUT_SEARCH and not self.in_order

    @property
    def rows(self) -> list[list[str]]:
        return [[format_cell(cell) for cell in row] for row in self.frame.head(MOST_TABLE_ROWS).itertuples(index=False)]


@dataclass(frozen=True)
class Beside:
    """Two columns, where the window has room for them."""

    left: Sequence["Block"]
    right: Sequence["Block"]


Block = Text | Verdict | Notice | Numbered | Plot | Cards | Table | Beside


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


def blocks_in(sections: Sequence[Section]) -> Iterator[Block]:
    for section in sections:
        for block in section.blocks:
            yield from (*block.left, *block.right) if isinstance(block, Beside) else (block,)


def render_page(title: str, sections: Sequence[Section], notices: Sequence[Text | str] = ()) -> str:
    """One page that loads nothing from anywhere. `notices` come first: as warnings, unless they are `Text`."""
    has_long_table = any(isinstance(block, Table) and block.is_searched for block in blocks_in(sections))
    script = templates().get_template("tables.js").render() if has_long_table else ""
    return (
        templates()
        .get_template("page.html")
        .render(
            title=title,
            sections=sections,
            notices=notices,
            version=version("vbiopsy"),
            script=script,
            script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            table_widths=WIDTHS_PX,
        )
    )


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
