"""Stain normalization of one tile. A stored space names only the method, so the targets here must never change."""

from typing import Literal

import numpy as np
from skimage.color import lab2rgb, rgb2lab

from vbiopsy.histology.tiles import Pixels

# The reference stains in common use with Macenko's method: hematoxylin and eosin as columns, in optical density.
MACENKO_STAINS = np.array([[0.5626, 0.2159], [0.7201, 0.8012], [0.4062, 0.5581]])
MACENKO_CONCENTRATIONS = np.array([1.9705, 1.0308])
MACENKO_LIGHT = 240
MACENKO_MIN_DENSITY = 0.15
# In CIELAB, midway between two public sets of breast H&E (UCSB and CAMELYON16).
REINHARD_MEAN = np.array([60.0, 28.0, -17.0])
REINHARD_STD = np.array([15.0, 8.0, 8.0])
GLASS_LIGHTNESS = 92
MAX_YELLOW = 27  # Beyond it, the darkest colors have no RGB value.
MIN_TISSUE_FRACTION = 0.02


def normalize_stain(tile: Pixels, method: Literal["none", "reinhard", "macenko"]) -> Pixels:
    """The tile in the target's colors. One with too little tissue to measure its stain is returned as it is."""
    if method == "none":
        return tile
    return _reinhard(tile) if method == "reinhard" else _macenko(tile)


def _reinhard(tile: Pixels) -> Pixels:
    """Reinhard et al. 2001, on tissue alone: otherwise the share of glass would tint the tile."""
    lab = rgb2lab(tile.astype(np.float32) / 255)
    tissue = lab[..., 0] < GLASS_LIGHTNESS
    if tissue.mean() < MIN_TISSUE_FRACTION:
        return tile
    colors = lab[tissue].astype(np.float64)
    matched = (colors - colors.mean(0)) / np.maximum(colors.std(0), 1) * REINHARD_STD + REINHARD_MEAN
    matched = matched.clip((0, -128, -128), (100, 127, MAX_YELLOW))
    normalized = tile.copy()
    normalized[tissue] = np.rint(lab2rgb(matched) * 255)
    return normalized


def _macenko(tile: Pixels) -> Pixels:
    """Macenko et al. 2009: the stains are the extreme directions in the plane that the optical densities span."""
    density = -np.log((tile.reshape(-1, 3) + np.float32(1)) / MACENKO_LIGHT)
    stained = density[(density >= MACENKO_MIN_DENSITY).all(axis=1)]
    if len(stained) < max(3, MIN_TISSUE_FRACTION * len(density)):
        return tile
    plane = np.linalg.eigh(np.cov(stained.T))[1][:, :0:-1]
    plane[:, 0] *= np.sign(stained.mean(0) @ plane[:, 0])  # Keeps the angles clear of the jump at 180°.
    along, across = (stained @ plane).T
    extremes = np.percentile(np.arctan2(across, along), [1, 99])
    stains = plane @ np.array([np.cos(extremes), np.sin(extremes)])
    if stains[0, 0] < stains[0, 1]:  # Hematoxylin absorbs more red.
        stains = stains[:, ::-1]
    concentrations = density @ np.linalg.pinv(stains).T
    strongest = np.percentile(concentrations, 99, axis=0)
    if np.ptp(extremes) < 1e-3 or strongest.min() <= 0:
        return tile
    density = (concentrations * MACENKO_CONCENTRATIONS / strongest) @ MACENKO_STAINS.T
    return (MACENKO_LIGHT * np.exp(-density.clip(-1))).clip(0, 255).astype(np.uint8).reshape(tile.shape)
