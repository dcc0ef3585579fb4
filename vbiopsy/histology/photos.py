"""An image as a phone or a clipboard gives it: of any size and shape, and perhaps stored on its side."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from vbiopsy.core.errors import InputError
from vbiopsy.histology.tiles import (
    EIGHT_BIT_COLOR,
    IMAGE_FORMATS,
    MAX_IMAGE_PIXELS,
    MAX_TILE_PX,
    Pixels,
    marked_synthetic,
    on_background,
)

LEAST_PHOTO_PX = 16
WHOLE_PX = 512
_TOO_LARGE = f"the image has over {MAX_IMAGE_PIXELS:,} pixels; crop it, or set the camera to fewer"


@dataclass(frozen=True)
class Photo:
    square: Pixels
    """Cut from the upright image, and reduced to at most MAX_TILE_PX."""
    synthetic: bool
    whole: Pixels
    """The upright image, reduced to at most WHOLE_PX."""
    size_px: tuple[int, int]
    """The upright image's width and height."""
    box_px: tuple[int, int, int]
    """The square's left, top and side in it."""


def read_photo(content: bytes, center: tuple[float, float] = (0.5, 0.5), side_px: int | None = None) -> Photo:
    """`center` is in shares of the width and height. The square stays inside, and by default is as large as fits."""
    try:
        with Image.open(io.BytesIO(content), formats=IMAGE_FORMATS) as image:
            _check_header(image)
            return _cut(image, center, side_px)
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(_TOO_LARGE) from error
    except Image.UnidentifiedImageError as error:
        raise InputError("the file is no JPEG, PNG, WebP, TIFF or BMP image; save it as one of those") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"the image is damaged ({error}); save it again") from error


def _cut(image: Image.Image, center: tuple[float, float], side_px: int | None) -> Photo:
    shorter, longer = sorted(image.size)
    side = shorter if side_px is None else min(max(side_px, LEAST_PHOTO_PX), shorter)
    needed = MAX_TILE_PX * shorter // side
    image.draft("RGB", (needed, needed))  # a JPEG is then decoded at a fraction of its size
    ImageOps.exif_transpose(image, in_place=True)
    width, height = (longer, shorter) if image.width > image.height else (shorter, longer)
    left = min(max(round(center[0] * width - side / 2), 0), width - side)
    top = min(max(round(center[1] * height - side / 2), 0), height - side)
    box = (
        left * image.width / width,
        top * image.height / height,
        (left + side) * image.width / width,
        (top + side) * image.height / height,
    )
    upright = on_background(image)
    kept = min(side, MAX_TILE_PX)
    square = upright.resize((kept, kept), Image.Resampling.LANCZOS, box)
    synthetic = marked_synthetic(image)
    upright.thumbnail((WHOLE_PX, WHOLE_PX))
    return Photo(np.array(square), synthetic, np.array(upright), (width, height), (left, top, side))


def _check_header(image: Image.Image) -> None:
    if image.width * image.height > MAX_IMAGE_PIXELS:
        raise InputError(_TOO_LARGE)
    if min(image.size) < LEAST_PHOTO_PX:
        raise InputError(f"the image is {image.width}×{image.height} px; give one of {LEAST_PHOTO_PX} px or more")
    if image.mode not in EIGHT_BIT_COLOR:
        raise InputError(f"the image is not in color (its mode is {image.mode}); save it as 8-bit RGB")
