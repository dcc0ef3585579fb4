"""One slide before one extractor. It embeds no tile that it or an earlier command has embedded."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from openslide import OpenSlideError

from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.embedding import Embedded, SlideTiles, embed_stream
from vbiopsy.histology.grid import plan_grid, tile_side
from vbiopsy.histology.region import Region
from vbiopsy.histology.rejection import BLURRED, UNREADABLE, is_blurred, why_no_tissue
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.histology.slide import Slide

if TYPE_CHECKING:
    from vbiopsy.histology.extractors import Extractor

Known = dict[tuple[int, int], NDArray[np.float32]]
"""Features by their tile's top left corner."""


class Shelf(Protocol):
    """Where the features of one slide's tiles are kept between commands."""

    def recall(self) -> Known: ...

    def add(self, tiles: Known) -> None: ...


class Store(Protocol):
    def shelf(self, slide: Path, space: FeatureSpace, side_px: int) -> Shelf: ...


class Embedder:
    """Use as a context manager: what is new goes to the store on leaving."""

    def __init__(
        self, slide: Slide, extractor: Extractor, settings: HistologySettings, store: Store | None = None
    ) -> None:
        self.slide = slide
        self.extractor = extractor
        self.settings = settings
        self.store = store
        self.space = extractor.space
        self.side_px = tile_side(slide, self.space)
        self._shelf = store.shelf(slide.path, self.space, self.side_px) if store else None
        self._known = self._shelf.recall() if self._shelf else {}
        self._new: Known = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._shelf and self._new:
            self._shelf.add(self._new)
        self._new = {}

    def all_in(self, region: Region | None) -> SlideTiles:
        grid = plan_grid(self.slide, self.space, region)
        return SlideTiles(grid, self.embed(grid.corners), self.space)

    def embed(self, corners: NDArray[np.int64], *, are_tissue: bool = False) -> Embedded:
        """`are_tissue` skips the filters for background and ink, which these tiles have passed."""
        embedded = embed_stream(corners, partial(self._read, are_tissue), self.extractor)
        for (left, top), features in zip(corners[embedded.kept].tolist(), embedded.features, strict=True):
            if (left, top) not in self._known and np.isfinite(features).all():
                self._known[left, top] = features
                self._new[left, top] = features
        return embedded

    def _read(self, is_tissue: bool, corner: NDArray[np.int64]) -> NDArray | str:
        space = self.space
        left, top = corner.tolist()
        known = self._known.get((left, top))
        # The extractor may see only a fifth of the tile, and decoding is most of the cost. Stain takes all of it.
        read_px = space.window_px if space.stain == "none" else space.tile_px
        scale = self.side_px / space.tile_px
        inset = (space.tile_px - read_px) // 2 * scale
        extent = read_px * scale
        try:
            reason = None if is_tissue else why_no_tissue(self.slide, left, top, self.side_px, self.settings)
            if reason:
                return reason
            if known is not None and not self.settings.min_sharpness:
                return known
            image = self.slide.read(left + inset, top + inset, extent, extent, (read_px, read_px))
        except OpenSlideError:
            return UNREADABLE
        if is_blurred(image, self.settings):
            return BLURRED
        return self.extractor.window(np.asarray(image)) if known is None else known
