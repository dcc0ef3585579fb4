"""Strips of tiles as a labelled picture and as an animation. Both are drawn pixel by pixel, so no tile is blurred."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import matplotlib as mpl
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from vbiopsy.apps.explain.methods.strips import Sheet, Strip
from vbiopsy.histology.tiles import SYNTHETIC_NOTICE
from vbiopsy.report.colors import BLUE, INK, ORANGE
from vbiopsy.report.page import Block, Card, Cards, Picture, Plot, format_cell
from vbiopsy.report.words import short_name

MOST_COLUMNS = 7
MOST_SCORES = 4
ANIMATED_ACROSS = 4
FRAME_MS = 160
_PICTURE_CELL_PX, _ANIMATION_CELL_PX = 256, 128
"""Smaller tiles are enlarged by a whole factor to at least this."""
_PALETTE_SAMPLE = 8000
_MUTED = "#59626c"
_PAGE_PX = 936
_ANIMATED_PAGE_PX = 132


class _Canvas:
    """Lengths are in cells, each the side of a tile, and in lines of text."""

    def __init__(self, sheet: Sheet, columns: int, rows: int, least_cell_px: int) -> None:
        lines = 1 + min(MOST_SCORES, max(strip.scores.shape[1] for strip in sheet.strips))
        side_px = sheet.strips[0].tiles.shape[1]
        self.cell = side_px * -(-least_cell_px // side_px)
        self.gap = self.cell // 32
        self.line = self.cell // 8
        self.across = self.cell + self.gap
        self.down = self.cell + 2 * self.gap + round((lines + 1.7) * self.line)
        self.image = Image.new("RGB", (columns * self.across + self.gap, rows * self.down + self.line), "white")
        self.pen = ImageDraw.Draw(self.image)
        self.probabilities = sheet.probabilities
        if sheet.synthetic:
            self.text("Synthetic tiles", self.image.width - self.gap, rows * self.down, self.cell, "ra", _MUTED)

    def text(self, text: str, x: float, y: float, room_px: int, anchor: str, color: str = INK) -> None:
        """One line, shortened to fit."""
        font = _font(round(0.74 * self.line), bold=anchor == "la")
        whole = " ".join(text.split())
        most = min(len(whole), 200)
        while most > 3 and font.getlength(short_name(whole, most)) > room_px:
            most -= 1
        self.pen.text((x, y), short_name(whole, most), color, font, anchor)

    def tile(self, pixels: np.ndarray, column: int, row: int, lines: Sequence[str], share: float = np.nan) -> None:
        """A tile above its lines of text, and below a bar that is orange for `share` of its length."""
        left, top = self.gap + column * self.across, row * self.down + self.line + 2 * self.gap
        self.image.paste(Image.fromarray(pixels).resize((self.cell, self.cell), Image.Resampling.NEAREST), (left, top))
        if not np.isnan(share):
            filled = left + round(share * self.cell)
            self.image.paste(ORANGE, (left, top - self.gap - 2, filled, top - 2))
            self.image.paste(BLUE, (filled, top - self.gap - 2, left + self.cell, top - 2))
        for number, line in enumerate(lines):
            y = top + self.cell + self.gap // 2 + number * self.line
            self.text(line, left + self.cell / 2, y, self.cell, "ma", INK if number else _MUTED)

    def step(self, strip: Strip, step: int, column: int, row: int, *, named: bool) -> None:
        scores = strip.scores.iloc[step, :MOST_SCORES]
        values = [f"{name} {format_cell(value)}" if named else format_cell(value) for name, value in scores.items()]
        position = strip.position_format.format(strip.positions[step] + 0.0).replace("-", "−")
        share = next((value for name, value in scores.items() if name in self.probabilities), np.nan)
        self.tile(strip.tiles[step], column, row, [position, *values], share)


def sheet_picture(sheet: Sheet) -> np.ndarray:
    """Each strip is a row: its real tile, then some evenly spaced steps with their positions and scores."""
    count = len(sheet.strips[0].tiles)
    steps = np.linspace(0, count - 1, min(count, MOST_COLUMNS)).round().astype(int).tolist()
    canvas = _Canvas(sheet, len(steps) + 1, len(sheet.strips), _PICTURE_CELL_PX)
    for row, strip in enumerate(sheet.strips):
        canvas.text(strip.name, canvas.gap, row * canvas.down, canvas.image.width - 2 * canvas.gap, "la")
        if strip.real is not None:
            canvas.tile(strip.real, 0, row, ["real"])
        for number, name in enumerate(strip.scores.columns[:MOST_SCORES]):
            y = row * canvas.down + canvas.cell + 2.5 * canvas.gap + (number + 2) * canvas.line
            canvas.text(str(name), canvas.across, y, canvas.cell, "ra")
        for column, step in enumerate(steps, start=1):
            canvas.step(strip, step, column, row, named=False)
    return np.asarray(canvas.image)


def sheet_frames(sheet: Sheet) -> list[Image.Image]:
    """The strips side by side, one frame a step."""
    across = min(len(sheet.strips), ANIMATED_ACROSS)
    frames = []
    for step in range(len(sheet.strips[0].tiles)):
        canvas = _Canvas(sheet, across, -(-len(sheet.strips) // across), _ANIMATION_CELL_PX)
        for number, strip in enumerate(sheet.strips):
            row, column = divmod(number, across)
            canvas.text(strip.name, canvas.gap + column * canvas.across, row * canvas.down, canvas.cell, "la")
            canvas.step(strip, step, column, row, named=True)
        frames.append(canvas.image)
    return frames


def save_animation(frames: Sequence[Image.Image], path: Path, *, synthetic: bool) -> None:
    """A GIF that goes there and back. All frames share a palette, so that colors change only where the tiles do."""
    pixels = np.array(frames).reshape(-1, 3)
    sample = np.vstack([pixels[:: len(pixels) // _PALETTE_SAMPLE + 1], np.linspace((0,) * 3, (255,) * 3, 256)])
    palette = Image.fromarray(sample[None].astype(np.uint8)).quantize()
    first, *rest = _there_and_back([frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames])
    first.save(
        path,
        save_all=True,
        append_images=rest,
        duration=FRAME_MS,
        loop=0,
        comment=SYNTHETIC_NOTICE if synthetic else "",
        optimize=False,
    )


def sheet_blocks(sheet: Sheet, picture: np.ndarray, frames: Sequence[Image.Image], caption: str) -> list[Block]:
    width_px = _ANIMATED_PAGE_PX * min(len(sheet.strips), ANIMATED_ACROSS)
    label = "synthetic" if sheet.synthetic else ""
    moving = Card("", [Picture.moving(_there_and_back(frames), label, FRAME_MS, width_px)])
    shown_px = min(_PAGE_PX, picture.shape[1] // 2)
    plot = Plot(Picture.of(picture, "", 2 * _PAGE_PX).uri, shown_px, caption, least_px=shown_px)
    return [plot, Cards([moving], width_px, shown=0, folded_as="Play the animation")]


def _there_and_back(frames: Sequence[Image.Image]) -> list[Image.Image]:
    return [*frames, *frames[-2:0:-1]]


@cache
def _font(size_px: int, *, bold: bool) -> ImageFont.FreeTypeFont:
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    return ImageFont.truetype(Path(mpl.get_data_path(), "fonts", "ttf", name), size_px)
