"""Slides and tile files to bags. Threads read ahead of the extractor, and only a few batches are ever in memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import NDArray

from vbiopsy.core.errors import InputError
from vbiopsy.core.read_ahead import read_ahead
from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.bags import Bag, Origin
from vbiopsy.histology.grid import Grid
from vbiopsy.histology.region import Region
from vbiopsy.histology.rejection import UNREADABLE, require_tiles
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

    def keeping(self, chosen: NDArray[np.bool_], why_not: str) -> Embedded:
        kept = list(compress(self.kept, chosen))
        return Embedded(self.features[chosen], kept, self.rejected + Counter({why_not: len(chosen) - len(kept)}))


def embed_stream(items: Iterable[Item], read: Callable[[Item], NDArray | str], extractor: Extractor) -> Embedded:
    """`read` gives the extractor's window of an item, its features if they are known, or the reason to reject it."""
    features: dict[int, NDArray[np.float32]] = {}
    batch: dict[int, Pixels] = {}
    rejected = Counter[str]()

    def embed_batch() -> None:
        features.update(zip(batch, extractor.embed(np.stack(list(batch.values())), normalize=False), strict=True))
        batch.clear()

    with ThreadPoolExecutor(extractor.readers) as pool:
        for index, result in enumerate(read_ahead(pool, read, items, BATCHES_AHEAD * extractor.batch_size)):
            if isinstance(result, str):
                rejected[result] += 1
            elif result.ndim == 1:
                features[index] = result
            else:
                batch[index] = result
            if len(batch) == extractor.batch_size:
                embed_batch()
    if batch:
        embed_batch()
    kept = sorted(features)
    rows = np.array([features[index] for index in kept], np.float32)
    return Embedded(rows.reshape(-1, extractor.space.feature_dim), kept, rejected)


@dataclass(frozen=True)
class Sample:
    """What is known of a slide beyond the tiles that were embedded, where those are only some."""

    weights: NDArray[np.float64]
    """How many tiles each of the embedded stands for."""
    n_tissue: int
    filtered: Counter[str]
    """Why the grid's other tiles are no tissue. Every tile was filtered, so these counts are exact."""
    covered: NDArray[np.intp]
    """The tiles of the grid that the embedded stand for."""


@dataclass(frozen=True)
class SlideTiles:
    """The embedded tiles of one slide. There may be none."""

    grid: Grid
    embedded: Embedded
    space: FeatureSpace
    sample: Sample | None = None

    @property
    def centers(self) -> NDArray[np.float64]:
        return self.grid.centers[self.embedded.kept]

    @property
    def covered(self) -> NDArray[np.int64]:
        """The corners of the tiles that count, embedded or not."""
        return self.grid.corners[self.sample.covered if self.sample else self.embedded.kept]

    @property
    def n_kept(self) -> int:
        return round(self.sample.weights.sum()) if self.sample else len(self.embedded.kept)

    @property
    def rejected(self) -> Counter[str]:
        found = self.embedded.rejected
        if self.sample is None:
            return found
        scale = (self.sample.n_tissue - self.n_kept) / max(1, found.total())
        return self.sample.filtered + Counter({why: round(count * scale) for why, count in found.items()})

    @property
    def counts(self) -> str:
        estimated = +self.embedded.rejected if self.sample else Counter[str]()
        rejected = {"outside the annotation": self.grid.n_outside, **dict(sorted(self.rejected.items()))}
        words = [f"about {self.n_kept} tiles kept" if estimated else f"{self.n_kept} tiles kept"]
        words += [f"about {n} {why}" if why in estimated else f"{n} {why}" for why, n in rejected.items() if n]
        if self.sample:
            words.append(f"from a sample of {len(self.embedded.kept) + estimated.total()}")
        return ", ".join(words)

    def thumbnail(self, slide: Slide, region: Region | None) -> Pixels:
        caption = f"{self.counts}; tiles of {self.space.tile_um:g} micrometers"  # The font has no µ.
        return draw_thumbnail(slide, self.covered, self.grid.side_px, region, caption)

    def require_some(self, slide: Slide) -> None:
        require_tiles(slide, self.n_kept, self.rejected[UNREADABLE], self.counts)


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
