"""Tiles as image files. In memory a tile is uint8 RGB, [h, w, 3]."""

import io
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_file

Pixels = NDArray[np.uint8]

MAX_IMAGE_PIXELS = 8192**2
MAX_TILE_PX = 2048
ORIENTATIONS = 8
SYNTHETIC_NOTICE = "Synthetic image drawn by a generative model. It shows no real tissue and is not for diagnosis."
IMAGE_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")
EIGHT_BIT_COLOR = ("RGB", "RGBA", "RGBX", "P", "CMYK", "YCbCr")


def open_image(path: Path) -> Image.Image:
    """The image with only its header read, once that shows it to be usable."""
    too_large = f"{path} has over {MAX_IMAGE_PIXELS:,} pixels, the limit for a plain image; save it as a tiled TIFF"
    try:
        image = Image.open(path, formats=IMAGE_FORMATS)
    except Image.DecompressionBombError as error:
        raise InputError(too_large) from error
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as an image ({error}); copy or export it again") from error
    if image.width * image.height > MAX_IMAGE_PIXELS:
        image.close()
        raise InputError(too_large)
    if image.mode not in EIGHT_BIT_COLOR:
        image.close()
        raise InputError(f"{path} is not a color image (its mode is {image.mode}); export it as 8-bit RGB")
    return image


def read_tile(path: Path, tile_px: int | None = None) -> Pixels:
    """The image as it is stored or, given `tile_px`, as one whole tile of that side."""
    with open_image(path) as image:
        if tile_px:
            require_one_tile(path, image)
        try:
            tile = np.array(on_background(image))
        except (OSError, ValueError, SyntaxError) as error:
            raise InputError(f"{path} is damaged ({error}); copy or export it again") from error
    return resize_tile(tile, tile_px) if tile_px else tile


def require_one_tile(path: Path, image: Image.Image) -> None:
    if image.width != image.height or image.width > MAX_TILE_PX:
        raise InputError(
            f"{path} is {image.width}×{image.height} px, and a tile is a square of at most {MAX_TILE_PX}; "
            "give its µm per pixel (the `mpp` column, or --mpp), and it is cut into tiles"
        )


def on_background(image: Image.Image) -> Image.Image:
    """RGB, with what is transparent as white as bare glass."""
    if not image.has_transparency_data:
        return image.convert("RGB")
    rgba, white = image.convert("RGBA"), Image.new("RGB", image.size, "white")
    white.paste(rgba, mask=rgba)
    return white


def resize_tile(tile: Pixels, tile_px: int) -> Pixels:
    return np.array(Image.fromarray(tile).resize((tile_px, tile_px), Image.Resampling.LANCZOS))


def orient(tiles: NDArray, orientation: int) -> NDArray:
    """One of the eight flips and quarter turns of [..., h, w, 3]; 0 changes nothing."""
    return np.rot90(tiles[..., ::-1, :] if orientation % 2 else tiles, orientation // 2, axes=(-3, -2))


def write_tile(path: Path, tile: Pixels, synthetic: bool = True) -> None:
    with atomic_file(path) as temporary:
        temporary.write_bytes(encode_tile(tile, synthetic))


def encode_tile(tile: Pixels, synthetic: bool = True) -> bytes:
    """A PNG. A synthetic one says so in its metadata."""
    metadata, content = PngInfo(), io.BytesIO()
    metadata.add_text("Software", "vbiopsy")
    if synthetic:
        metadata.add_text("Synthetic", "true")
        metadata.add_text("Description", SYNTHETIC_NOTICE)
    # Tissue has no long repeats, and searching for them takes up to five times as long for 5% of the size.
    Image.fromarray(tile).save(content, "PNG", pnginfo=metadata, compress_type=zlib.Z_RLE)
    return content.getvalue()


def is_synthetic(path: Path) -> bool:
    with open_image(path) as image:
        return marked_synthetic(image)


def marked_synthetic(image: Image.Image) -> bool:
    return image.info.get("Synthetic") == "true"
