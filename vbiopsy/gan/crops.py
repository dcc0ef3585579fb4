"""Training tiles: fresh crops of the user's images, flipped, turned, and varied as laboratories vary."""

import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageFilter

# Optical densities of hematoxylin, eosin and a residual (Ruifrok and Johnston, 2001), one stain a row.
STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
STAIN_STRENGTH_SD = 0.2
STAIN_HUE_SD = 0.12
BACKGROUND_DENSITY = 0.08
CONTRAST_SD = 0.12
BLUR_PX = (0.3, 1.2)
SHARPEN_PERCENT = (30, 120)
JPEG_QUALITY = (65, 96)


@dataclass(frozen=True)
class TileSource:
    read: Callable[[], np.ndarray]
    """Gives the image, uint8 [h, w, 3]. It is called for each crop, so that images need not stay in memory."""
    side_px: tuple[float, float]
    """Least and greatest side of the square that becomes a tile; no more than the image's shorter side."""
    weight: float = 1.0


def draw_tiles(
    sources: Sequence[TileSource], count: int, tile_px: int, rng: np.random.Generator, stain_variation: float = 0.0
) -> np.ndarray:
    """uint8 [count, tile_px, tile_px, 3]"""
    weights = np.array([source.weight for source in sources])
    tiles = np.empty((count, tile_px, tile_px, 3), np.uint8)
    chosen = rng.choice(len(sources), count, p=weights / weights.sum())
    for row in np.argsort(chosen, kind="stable"):  # An image's crops come together, so a cache decodes it once.
        tile = np.rot90(_crop(sources[chosen[row]], tile_px, rng), int(rng.integers(4)))[:: rng.choice([1, -1])]
        tiles[row] = _rescan(_restain(tile, rng), rng) if rng.random() < stain_variation else tile
    return tiles


def _crop(source: TileSource, tile_px: int, rng: np.random.Generator) -> np.ndarray:
    image = source.read()
    side_px = round(math.exp(rng.uniform(*np.log(source.side_px))))
    top, left = (rng.integers(length - side_px + 1) for length in image.shape[:2])
    crop = Image.fromarray(image[top : top + side_px, left : left + side_px])
    return np.asarray(crop.resize((tile_px, tile_px), Image.Resampling.LANCZOS))


def _restain(tile: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Change each stain's strength and hue, and the background, as another laboratory and scanner would."""
    stains = STAINS * np.exp(rng.normal(0, STAIN_STRENGTH_SD, (3, 1)) + rng.normal(0, STAIN_HUE_SD, (3, 3)))
    density = densities_of(tile) @ np.linalg.solve(STAINS, stains).astype(np.float32)
    density = density.clip(0) ** math.exp(rng.normal(0, CONTRAST_SD))
    density += rng.uniform(0, BACKGROUND_DENSITY) * rng.uniform(0.7, 1.3, 3)
    return with_densities(density)


def densities_of(tiles: np.ndarray) -> np.ndarray:
    return -np.log((tiles + np.float32(1)) / 256)


def with_densities(densities: np.ndarray) -> np.ndarray:
    return (256 * np.exp(-densities) - 0.5).clip(0, 255).astype(np.uint8)


def _rescan(tile: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Change the focus and the compression, each in half of the tiles. Extractors respond to both."""
    image = Image.fromarray(tile)
    if (focus := rng.random()) < 0.25:
        image = image.filter(ImageFilter.GaussianBlur(rng.uniform(*BLUR_PX)))
    elif focus < 0.5:
        image = image.filter(ImageFilter.UnsharpMask(1.5, int(rng.integers(*SHARPEN_PERCENT)), 0))
    if rng.random() < 0.5:
        image.save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(*JPEG_QUALITY)))
        image = Image.open(file)
    return np.asarray(image)
