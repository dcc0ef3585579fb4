"""A small picture of a slide, and of which tiles were kept."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
import shapely
from numpy.typing import NDArray
from openslide import OpenSlideError
from PIL import Image, ImageDraw, ImageFont

from vbiopsy.histology.region import Region
from vbiopsy.histology.slide import Slide
from vbiopsy.histology.tiles import Pixels

THUMBNAIL_PX = 1200
BLOCK_PX = 2048
MIN_OUTLINED_PX = 8
CAPTION_PX = 30
KEPT_COLOR = (0, 125, 80)
REGION_COLOR = (0, 80, 220)
DAMAGED_COLOR = (128, 128, 128)


@dataclass(frozen=True)
class Overview:
    image: Image.Image
    corner: tuple[int, int]
    downsample: float

    def place(self, points: NDArray) -> NDArray[np.float64]:
        """Level-0 (x, y) as positions in the image."""
        return (points - np.array(self.corner)) / self.downsample


def read_overview(slide: Slide) -> Overview:
    """Read block by block, so that a slide with no pyramid is never in memory whole."""
    left, top, right, bottom = slide.bounds
    scale = max(1, max(right - left, bottom - top) / THUMBNAIL_PX)
    width, height = max(1, int((right - left) / scale)), max(1, int((bottom - top) / scale))
    step = max(1, int(BLOCK_PX * slide.downsamples[slide.level_for(scale)] / scale))
    image = Image.new("RGB", (width, height), DAMAGED_COLOR)
    rows, columns = (pairwise([*range(0, end, step), end]) for end in (height, width))
    for (y0, y1), (x0, x1) in product(rows, columns):
        with suppress(OpenSlideError):
            size = x1 - x0, y1 - y0
            image.paste(
                slide.read(left + x0 * scale, top + y0 * scale, size[0] * scale, size[1] * scale, size), (x0, y0)
            )
    return Overview(image, (left, top), scale)


def draw_thumbnail(slide: Slide, kept: NDArray, side_px: int, region: Region | None, caption: str) -> Pixels:
    """Kept tiles (top left corners) in full color within green lines, the rest faded, and the region in blue."""
    overview = read_overview(slide)
    width, height = overview.image.size
    boxes = np.hstack([overview.place(kept), overview.place(kept + side_px)]).round().astype(int).tolist()
    mask = Image.new("1", (width, height))
    for box in boxes:
        ImageDraw.Draw(mask).rectangle(box, fill=1)
    faded = Image.blend(overview.image, Image.new("RGB", (width, height), "white"), 0.55)

    font = ImageFont.load_default(15)
    picture = Image.new("RGB", (max(width, int(font.getlength(caption)) + 16), height + CAPTION_PX), "white")
    picture.paste(Image.composite(overview.image, faded, mask))
    draw = ImageDraw.Draw(picture)
    if side_px / overview.downsample >= MIN_OUTLINED_PX:
        for box in boxes:
            draw.rectangle(box, outline=KEPT_COLOR)
    for ring in shapely.get_rings(shapely.get_parts(region.area)) if region else ():
        draw.line(overview.place(shapely.get_coordinates(ring)).ravel().tolist(), REGION_COLOR, width=2)
    draw.rectangle((0, height, *picture.size), fill="white")
    draw.text((8, height + CAPTION_PX // 2), caption, "black", font, anchor="lm")
    return np.asarray(picture)
