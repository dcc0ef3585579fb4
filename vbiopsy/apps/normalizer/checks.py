"""What a normalizer does to tiles that it has not seen. The two stains share no tile, so only colors are compared."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import wasserstein_distance
from skimage.color import rgb2lab

from vbiopsy.gan.normalizer.network import StainNormalizer

PIXELS_SAMPLED = 50_000
GLASS_LEVEL = 220


@dataclass(frozen=True)
class Restained:
    """uint8 tiles [n, h, w, 3], and CIELAB colors [pixels, 3] of their tissue, before and after."""

    before: np.ndarray
    after: np.ndarray
    colors_before: np.ndarray
    colors_after: np.ndarray

    @classmethod
    def of(cls, tiles: np.ndarray, normalizer: StainNormalizer) -> "Restained":
        after = normalizer.normalize(tiles)
        return cls(tiles, after, tissue_colors(tiles), tissue_colors(tiles, after))

    @property
    def change(self) -> float:
        """Mean absolute, in gray levels."""
        return float(np.abs(self.after.astype(np.int16) - self.before).mean())

    @property
    def structure(self) -> float:
        """The median correlation of a tile's brightness before and after."""
        a, b = (tiles.mean(3, dtype=np.float32).reshape(len(tiles), -1) for tiles in (self.before, self.after))
        a = a - a.mean(1, keepdims=True)
        b = b - b.mean(1, keepdims=True)
        return float(np.median((a * b).sum(1) / (np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1) + 1e-6)))


def tissue_colors(tiles: np.ndarray, restained: np.ndarray | None = None) -> np.ndarray:
    """Glass is left out, since its share would outweigh the stain; unless there is nothing else.

    With `restained`, the colors are its own at the same places: glass that a normalizer has tinted is still glass.
    """
    pixels = tiles.reshape(-1, 3)
    places = np.random.default_rng(0).integers(len(pixels), size=PIXELS_SAMPLED)
    tissue = places[pixels[places].min(1) <= GLASS_LEVEL]
    colors = pixels if restained is None else restained.reshape(-1, 3)
    return rgb2lab(colors[tissue if len(tissue) else places])


def color_gap(first: np.ndarray, second: np.ndarray) -> float:
    """How far one set of CIELAB colors must move to become the other: the length of the three axes' distances."""
    return float(np.linalg.norm([wasserstein_distance(a, b) for a, b in zip(first.T, second.T, strict=True)]))
