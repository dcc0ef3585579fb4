"""Measures that tell tissue from glass, and sharp tiles from blurred ones."""

import numpy as np
from PIL import Image

GRAY_SATURATION = 0.05


def gray_fraction(image: Image.Image) -> float:
    """The share of pixels whose HSV saturation is under 0.05. Black counts as gray."""
    red, green, blue = (np.asarray(band) for band in image.split())
    high, low = np.maximum(np.maximum(red, green), blue), np.minimum(np.minimum(red, green), blue)
    gray = (high - low).astype(np.uint16) * round(1 / GRAY_SATURATION) < np.maximum(high, 1)
    return np.count_nonzero(gray) / gray.size


def sharpness(image: Image.Image) -> float:
    """The variance of the Laplacian of the brightness, which runs from 0 to 255."""
    light = np.asarray(image.convert("L"), np.float32)
    around = light[:-2, 1:-1] + light[2:, 1:-1] + light[1:-1, :-2] + light[1:-1, 2:]
    return float((around - 4 * light[1:-1, 1:-1]).var())
