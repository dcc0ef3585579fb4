"""Slides and tile files to bags. Threads read ahead of the extractor, and only a few batches are ever in memory."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import NDArray
from openslide import OpenSlideError

from vbiopsy.core.errors import InputError
from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.bags import Bag, Origin
from vbiopsy.histology.grid import Grid, plan_grid
from vbiopsy.histology.region import Region
from vbiopsy.histology.rejection import BLURRED, UNREADABLE, is_blurred, require_tiles, why_no_tissue
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.histology.slide import Slide
from vbiopsy.histology.thumbnail import draw_thumbnail
from vbiopsy.histology.tiles import Pixels

if TYPE_CHECKING:
    from vbiopsy.histology.extractors import Extractor

Item = TypeVar("Item")

BATCHES_AHEAD = 4
NOTABLE_ENLARGEMENT = 1.25


@dataclass(frozen=True)
class Embedded:
    """Of the items that were read: the features of those kept, their indices, and why the others were not."""

    features: NDArray[np.float32]
    kept: list[int]
    rejected: Counter[str]


def embed_stream(items: Iterable[Item], read: Callable[[Item], Pixels | str], extractor: Extractor) -> Embedded:
    """`read` gives the extractor's window of an item, or the reason to reject it."""
    features = [np.empty((0, extractor.space.feature_dim), np.float32)]
    kept, batch, rejected = [], [], Counter[str]()
    with ThreadPoolExecutor(extractor.readers) as pool:
        for index, result in enumerate(_ahead(pool, read, items, BATCHES_AHEAD * extractor.batch_size)):
            if isinstance(result, str):
                rejected[result] += 1
                continue
            kept.append(index)
            batch.append(result)
            if len(batch) == extractor.batch_size:
                features.append(extractor.embed(np.stack(batch), normalize=False))
                batch = []
    if batch:
        features.append(extractor.embed(np.stack(batch), normalize=False))
    return Embedded(np.concatenate(features), kept, rejected)


def _ahead(
    pool: ThreadPoolExecutor, read: Callable[[Item], Pixels | str], items: Iterable[Item], depth: int
) -> Iterator[Pixels | str]:
    # Executor.map would read the whole slide ahead.
    pending: deque[Future[Pixels | str]] = deque()
    for item in items:
        pending.append(pool.submit(read, item))
        if len(pending) > depth:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


@dataclass(frozen=True)
class SlideTiles:
    """The embedded tiles of one slide. There may be none."""

    grid: Grid
    embedded: Embedded
    space: FeatureSpace

    @property
    def centers(self) -> NDArray[np.float64]:
        return self.grid.centers[self.embedded.kept]

    @property
    def counts(self) -> str:
        rejected = {"outside the annotation": self.grid.n_outside, **dict(sorted(self.embedded.rejected.items()))}
        return ", ".join([f"{len(self.embedded.kept)} tiles kept", *(f"{n} {why}" for why, n in rejected.items() if n)])

    def keeping(self, chosen: NDArray[np.bool_], why_not: str) -> SlideTiles:
        kept = list(compress(self.embedded.kept, chosen))
        rejected = self.embedded.rejected + Counter({why_not: len(chosen) - len(kept)})
        return replace(self, embedded=Embedded(self.embedded.features[chosen], kept, rejected))

    def thumbnail(self, slide: Slide, region: Region | None) -> Pixels:
        caption = f"{self.counts}; tiles of {self.space.tile_um:g} micrometers"  # The font has no µ.
        return draw_thumbnail(slide, self.grid.corners[self.embedded.kept], self.grid.side_px, region, caption)

    def require_some(self, slide: Slide) -> None:
        require_tiles(slide, len(self.embedded.kept), self.embedded.rejected[UNREADABLE], self.counts)


def embed_tiles(slide: Slide, region: Region | None, extractor: Extractor, settings: HistologySettings) -> SlideTiles:
    grid = plan_grid(slide, extractor.space, region)
    read = partial(_read_window, slide, grid.side_px, extractor, settings)
    return SlideTiles(grid, embed_stream(grid.corners, read, extractor), extractor.space)


def slide_bag(slide: Slide, tiles: SlideTiles, region: Region | None) -> tuple[Bag, str]:
    """The bag, and a line with the counts of tiles."""
    tiles.require_some(slide)
    origin = Origin(
        name=slide.path.stem,
        n_tiles=len(tiles.embedded.kept),
        region="annotation" if region else "whole slide",
        side_px=tiles.grid.side_px,
        mpp=slide.mpp,
        mpp_overridden=slide.mpp_overridden,
        bounds_corner=slide.bounds[:2],
    )
    bag = checked_bag(slide.path, tiles.embedded.features, tiles.space, tiles.centers, (origin,))
    scale = f"{slide.mpp:.4g} µm per pixel ({'as given' if slide.mpp_overridden else 'from the header'})"
    enlargement = slide.mpp * tiles.space.tile_px / tiles.space.tile_um
    if enlargement > NOTABLE_ENLARGEMENT:
        scale += f"; its tiles were enlarged {enlargement:.1f} times, so they lack detail that the extractor expects"
    return bag, f"{tiles.counts}; {region or 'whole slide'}; {scale}"


def checked_bag(
    path: Path,
    features: NDArray[np.float32],
    space: FeatureSpace,
    centers: NDArray | None,
    origins: tuple[Origin, ...],
) -> Bag:
    try:
        return Bag(features, space, centers, origins)
    except InputError as error:
        raise InputError(f"{path.name}: {error}; check the extractor's weights") from error


def _read_window(
    slide: Slide, side: int, extractor: Extractor, settings: HistologySettings, corner: NDArray[np.int64]
) -> Pixels | str:
    space, (left, top) = extractor.space, corner.tolist()
    # The extractor may see only a fifth of the tile, and decoding is most of the cost. Stain is measured on all of it.
    read_px = space.window_px if space.stain == "none" else space.tile_px
    scale = side / space.tile_px
    inset, extent = (space.tile_px - read_px) // 2 * scale, read_px * scale
    try:
        reason = why_no_tissue(slide, left, top, side, settings)
        if reason:
            return reason
        image = slide.read(left + inset, top + inset, extent, extent, (read_px, read_px))
    except OpenSlideError:
        return UNREADABLE
    if is_blurred(image, settings):
        return BLURRED
    return extractor.window(np.asarray(image))
