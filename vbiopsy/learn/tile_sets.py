"""Tiles that are read when they are needed, so that a set may be larger than memory."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import numpy as np
import torch
from numpy.typing import ArrayLike

from vbiopsy.core.progress import track

CACHE_BYTES = 2**30
MAX_READERS = 8


class Tiles(Protocol):
    """A `TileSet`, an array [n, h, w, 3] or a list of tiles."""

    def __len__(self) -> int: ...
    def __getitem__(self, row: int, /) -> np.ndarray: ...


class TileSet:
    """`tiles[i]` is one uint8 tile, and `np.asarray(tiles)` reads them all."""

    def __init__(self, read: Callable[[int], np.ndarray], count: int) -> None:
        self._read, self._count = read, count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, row: int, /) -> np.ndarray:
        return self._read(range(self._count)[row])

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self._read, range(self._count))

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(read_batch(self, range(self._count)), dtype)

    def rows(self, chosen: ArrayLike) -> "TileSet":
        """The tiles at these positions, or where this mask is true. Nothing is read."""
        positions = row_positions(chosen, self._count)
        return TileSet(lambda row: self._read(int(positions[row])), len(positions))

    def cached(self) -> "TileSet":
        """Keeps the first gigabyte that is read: in shuffled passes, newer tiles are no likelier to be needed."""
        kept: dict[int, np.ndarray] = {}

        def read(row: int) -> np.ndarray:
            if (tile := kept.get(row)) is None:
                tile = self._read(row)
                if len(kept) * tile.nbytes < CACHE_BYTES:
                    kept[row] = tile
            return tile

        return TileSet(read, self._count)


def row_positions(chosen: ArrayLike, count: int) -> np.ndarray:
    chosen = np.asarray(chosen)
    return np.arange(count)[chosen if chosen.size else []]


def join_tiles(*parts: Tiles) -> TileSet:
    """One set after another, such as real tiles and then drawn ones."""
    starts = np.cumsum([0, *map(len, parts)])

    def read(row: int) -> np.ndarray:
        part = int(np.searchsorted(starts, row, "right")) - 1
        return parts[part][row - int(starts[part])]

    return TileSet(read, int(starts[-1]))


def read_batch(tiles: Tiles, rows: Sequence[int] | np.ndarray) -> np.ndarray:
    """uint8 [len(rows), h, w, 3]"""
    with ThreadPoolExecutor(min(MAX_READERS, torch.get_num_threads())) as pool:
        return np.stack(list(pool.map(tiles.__getitem__, map(int, rows))))


def batches(tiles: Tiles, size: int, doing: str) -> Iterator[tuple[slice, np.ndarray]]:
    """All the tiles in turn, with their positions, under a progress bar."""
    for start in track(range(0, len(tiles), size), doing):
        rows = slice(start, start + size)
        yield rows, read_batch(tiles, range(len(tiles))[rows])
