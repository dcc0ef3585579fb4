"""The tiles that training feeds on. Each is keyed by its place in the run, so any thread or process can read it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from vbiopsy.core.errors import InputError
from vbiopsy.gan.crops import TileSource, draw_tiles
from vbiopsy.learn.tile_sets import TileSet

MOST_ATTEMPTS = 50


Source = TileSource | TileSet
"""Reading a tile of either may raise InputError."""


def weight_of(source: Source) -> float:
    return len(source) if isinstance(source, TileSet) else source.weight


@dataclass(frozen=True)
class Pick:
    source: int
    seed: int


class TileSupply:
    """`normalize` is the feature space's stain normalization. `unreadable` gains a line for each source that fails."""

    def __init__(
        self,
        sources: Sequence[Source],
        tile_px: int,
        stain_variation: float = 0.0,
        normalize: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> None:
        self.sources, self.tile_px, self.stain_variation, self.normalize = sources, tile_px, stain_variation, normalize
        self.unreadable: dict[int, str] = {}
        self._bounds = np.cumsum([weight_of(source) for source in sources], dtype=np.float64)

    def pick(self, count: int, rng: np.random.Generator) -> list[Pick]:
        sources = np.searchsorted(self._bounds, rng.uniform(0, self._bounds[-1], count))
        return [Pick(*pair) for pair in zip(sources.tolist(), rng.integers(2**63, size=count).tolist(), strict=True)]

    def read(self, picks: Sequence[Pick]) -> np.ndarray:
        """uint8 [len(picks), tile_px, tile_px, 3]"""
        tiles = np.empty((len(picks), self.tile_px, self.tile_px, 3), np.uint8)
        # A source's tiles come together, so that a cache opens it once.
        for row in sorted(range(len(picks)), key=lambda row: picks[row].source):
            tiles[row] = self._tile(picks[row])
        return tiles

    def _tile(self, pick: Pick) -> np.ndarray:
        """Another tile stands in for one that is damaged."""
        for _ in range(MOST_ATTEMPTS):
            source, rng = self.sources[pick.source], np.random.default_rng(pick.seed)
            try:
                if isinstance(source, TileSet):
                    tile = source[int(rng.integers(len(source)))]
                    source = TileSource(tile.view, (len(tile), len(tile)))
                return self.normalize(draw_tiles([source], 1, self.tile_px, rng, self.stain_variation)[0])
            except InputError as error:
                self.unreadable.setdefault(pick.source, problem := str(error))
            (pick,) = self.pick(1, rng)
        raise InputError(f"{MOST_ATTEMPTS} tiles in a row could not be read, the last since {problem}")
