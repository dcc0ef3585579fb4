"""Classic descriptors, to compare learned features with.

Each is the square root of a histogram, so that the cosine of two is their Bhattacharyya coefficient.
"""

import numpy as np
from skimage.color import rgb2gray
from skimage.feature import hog, local_binary_pattern
from skimage.util import img_as_ubyte

LBP_POINTS = 16
HOG_ORIENTATIONS = 10
COLOR_LEVELS = 8


def lbp(tile: np.ndarray, radius: int) -> np.ndarray:
    """Rotation-invariant uniform local binary patterns."""
    patterns = local_binary_pattern(img_as_ubyte(rgb2gray(tile)), LBP_POINTS, radius, "uniform")
    return _root(np.bincount(patterns[radius:-radius, radius:-radius].astype(int).ravel(), minlength=LBP_POINTS + 2))


def oriented_gradients(tile: np.ndarray, slices: int) -> np.ndarray:
    """HOG in a grid of `slices` by `slices` cells."""
    cell = len(tile) // slices
    return _root(hog(rgb2gray(tile), HOG_ORIENTATIONS, (cell, cell), (1, 1), "L1"))


def color_histogram(tile: np.ndarray) -> np.ndarray:
    bins = np.ravel_multi_index(tuple(tile.reshape(-1, 3).T // (256 // COLOR_LEVELS)), (COLOR_LEVELS,) * 3)
    return _root(np.bincount(bins, minlength=COLOR_LEVELS**3))


def _root(counts: np.ndarray) -> np.ndarray:
    return np.sqrt(counts / max(counts.sum(), 1e-12)).astype(np.float32)
