"""A virtual biopsy of several tiles. One tile is a poor reading of a vector: most of what it shows is its layout."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from vbiopsy.core.errors import InputError
from vbiopsy.histology.examples import example_windows

if TYPE_CHECKING:
    from vbiopsy.packs.pack import Pack

MOST_TILES = 64


@dataclass(frozen=True)
class Mosaic:
    """What the mosaics of all patients share, so that they differ by the patients' vectors alone."""

    offsets: np.ndarray
    """[tiles, features]: from a tumor's mean vector to single tiles. They sum to zero."""
    layouts: np.ndarray
    """[tiles, features]: the vectors whose layouts the tiles take."""

    @classmethod
    def of(cls, pack: Pack, tiles: int) -> Mosaic:
        """From the bundled real tumors, so nothing is fitted to the study's patients, and tables of means will do."""
        if not 1 < tiles <= MOST_TILES or math.isqrt(tiles) ** 2 != tiles:
            raise InputError(f"a mosaic has a square number of tiles from 4 to {MOST_TILES}, such as 16; got {tiles}")
        windows = example_windows(pack.space, math.ceil(tiles / 2))
        real = pack.embed(np.concatenate(windows))
        # Two tiles of a tumor differ √2 times as much as one differs from their tumor's mean.
        halves = ((real[0::2] - real[1::2]) / math.sqrt(2))[: tiles // 2]
        middle = np.zeros((tiles % 2, real.shape[1]), np.float32)
        return cls(np.vstack([halves, middle, -halves[::-1]]), real[:tiles])

    def __len__(self) -> int:
        return len(self.offsets)

    def draw(self, pack: Pack, vector: np.ndarray, *, whole: bool = True) -> np.ndarray:
        """uint8 [tiles, h, w, 3]: whole tiles, or only the part of each that the extractor sees."""
        side_px = pack.space.tile_px if whole else pack.space.window_px
        return pack.draw(vector + self.offsets, self.layouts, side_px)

    @staticmethod
    def read(pack: Pack, tiles: np.ndarray) -> np.ndarray:
        """The mean features of drawn tiles. Scores are read from that, as they are from a slide's mean."""
        return pack.embed(tiles, normalize=False).mean(axis=0, dtype=np.float64)

    def redraw(self, pack: Pack, vectors: np.ndarray) -> np.ndarray:
        """[n, features]: the mean features of each vector's mosaic."""
        found = [self.read(pack, self.draw(pack, vector, whole=False)) for vector in vectors]
        return np.reshape(found, vectors.shape)


def as_picture(tiles: np.ndarray) -> np.ndarray:
    """A square number of tiles, side by side in rows."""
    return np.vstack([np.hstack(list(row)) for row in np.split(tiles, math.isqrt(len(tiles)))])
