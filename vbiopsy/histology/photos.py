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
_TOO_LARGE = f"the image has over {MAX_IMAGE_PIXELS:,} pixels; crop it, or set the camera to fewer"


@dataclass(frozen=True)
class Photo:
    square: Pixels
    """The upright image's central square, of at most MAX_TILE_PX."""
    synthetic: bool


def read_photo(content: bytes) -> Photo:
    try:
        with Image.open(io.BytesIO(content), formats=IMAGE_FORMATS) as image:
            _check_header(image)
            image.draft("RGB", (MAX_TILE_PX, MAX_TILE_PX))  # a JPEG is then decoded at a fraction of its size
            ImageOps.exif_transpose(image, in_place=True)
            side = min(*image.size, MAX_TILE_PX)
            square = ImageOps.fit(on_background(image), (side, side), Image.Resampling.LANCZOS)
            return Photo(np.array(square), marked_synthetic(image))
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(_TOO_LARGE) from error
    except Image.UnidentifiedImageError as error:
        raise InputError("the file is no JPEG, PNG, WebP, TIFF or BMP image; save it as one of those") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"the image is damaged ({error}); save it again") from error


def _check_header(image: Image.Image) -> None:
    if image.width * image.height > MAX_IMAGE_PIXELS:
        raise InputError(_TOO_LARGE)
    if min(image.size) < LEAST_PHOTO_PX:
        raise InputError(f"the image is {image.width}×{image.height} px; give one of {LEAST_PHOTO_PX} px or more")
    if image.mode not in EIGHT_BIT_COLOR:
        raise InputError(f"the image is not in color (its mode is {image.mode}); save it as 8-bit RGB")
