"""`auto` in place of an annotation: a score of each tile chooses the tumor."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
import shapely
from numpy.typing import NDArray

from vbiopsy.core.errors import InputError
from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.bags import Bag
from vbiopsy.histology.embedder import Embedder
from vbiopsy.histology.embedding import Embedded, SlideTiles
from vbiopsy.histology.grid import plan_grid
from vbiopsy.histology.outlining import outline_tiles
from vbiopsy.histology.region import Region
from vbiopsy.histology.sampling import sample_tiles
from vbiopsy.histology.slide import Slide, UnusableSlide
from vbiopsy.histology.source import AUTO
from vbiopsy.histology.tiles import Pixels

if TYPE_CHECKING:
    from vbiopsy.histology.extractors import Extractor

NOT_TUMOR = "not tumor"
STRAY_SHARE, LEAST_PATCH_MM2 = 0.1, 0.15
"""Any score errs on some tiles of a large slide. So few, in patches so small, are taken for such errors."""


class NoTumor(UnusableSlide):
    """Unlike damage, this would not change on a second try."""


@dataclass(frozen=True)
class Choice:
    """What was chosen on one slide, to be shown and exported."""

    name: str
    summary: str
    region: Region | None
    """None where no tumor was found."""
    bounds_corner: tuple[int, int]
    thumbnail: Pixels | None
    """A stored bag has no pixels."""


@dataclass(frozen=True)
class TumorFinder:
    chooser: str
    """Whose score it is, in words."""
    space: FeatureSpace
    probabilities: Callable[[NDArray[np.float32]], NDArray[np.float32]]
    threshold: float
    get_extractor: Callable[[], Extractor]
    show: Callable[[Choice], None] | None = None
    """Called for each slide, also for one without tumor."""

    def on_slide(self, embedder: Embedder, name: str, *, sampled: bool = False) -> tuple[SlideTiles, Region]:
        """The tumor's tiles in the embedder's features, and their outline. A sample gives an estimate of both."""
        slide = embedder.slide
        chooser = embedder
        if self.space.differences(embedder.space):
            chooser = Embedder(slide, self.get_extractor(), embedder.settings, embedder.store)
        with chooser:
            sample = sample_tiles(embedder, None, partial(self._tumor_at, embedder, chooser)) if sampled else None
            # Where there is little tumor, it takes every tile to tell patches from strays.
            if sample and sample.n_kept >= STRAY_SHARE * (sample.n_kept + sample.rejected[NOT_TUMOR]):
                outline = self._region(sample.covered + embedder.side_px / 2, embedder.side_px)
                self._show(slide, name, sample, outline)
                return sample, outline
            tissue = chooser.all_in(None)
        chosen, why_none = self._choose(tissue.embedded.features, tissue.centers, tissue.grid.side_px)
        tiles = replace(tissue, embedded=tissue.embedded.keeping(chosen, NOT_TUMOR))
        region = None if why_none else self._region(tiles.centers, tiles.grid.side_px)
        self._show(slide, name, tiles, region)
        tissue.require_some(slide)
        if region is None and slide.met_read_error:
            raise UnusableSlide(
                f"{self.chooser} finds no tumor in what can be read of {slide.name} ({tiles.counts}); "
                "copy or scan it again"
            )
        if region is None:
            raise self._no_tumor(slide.name, why_none)
        return tiles if chooser is embedder else embedder.all_in(region), region

    def _show(self, slide: Slide, name: str, tiles: SlideTiles, region: Region | None) -> None:
        if self.show:
            self.show(Choice(name, tiles.counts, region, slide.bounds[:2], tiles.thumbnail(slide, region)))

    def _tumor_at(self, embedder: Embedder, chooser: Embedder, corners: NDArray[np.int64]) -> Embedded:
        """Of these tiles of tissue, those that the choice over the whole slide would keep."""
        if chooser is embedder:
            return self._tumor_among(embedder.embed(corners, are_tissue=True))
        rows = np.flatnonzero(self._lie_in_tumor(chooser, corners + embedder.side_px / 2))
        embedded = embedder.embed(corners[rows], are_tissue=True)
        rejected = embedded.rejected + Counter({NOT_TUMOR: len(corners) - len(rows)})
        return Embedded(embedded.features, rows[embedded.kept].tolist(), rejected)

    def _tumor_among(self, embedded: Embedded) -> Embedded:
        if not embedded.kept:
            return embedded
        return embedded.keeping(self.probabilities(embedded.features) > self.threshold, NOT_TUMOR)

    def _lie_in_tumor(self, chooser: Embedder, points: NDArray[np.floating]) -> NDArray[np.bool_]:
        """Only the chooser's tiles that touch a point are embedded. One on an edge touches two or four."""
        side = chooser.side_px
        nudges = np.array(list(product((-0.25, 0.25), repeat=2)))
        touched = ((points[:, None] + nudges) // side * side).astype(np.int64)
        corners = plan_grid(chooser.slide, chooser.space, None).corners
        corners = corners[np.isin(_as_numbers(corners), _as_numbers(touched))]
        tumor = corners[self._tumor_among(chooser.embed(corners)).kept]
        return np.logical_and.reduce(np.isin(_as_numbers(touched), _as_numbers(tumor)), axis=1)

    def in_bag(self, bag: Bag, name: str) -> tuple[NDArray[np.bool_], str]:
        """Which rows are tumor, and a note. Only a bag that knows its tiles' places on one slide gets an outline."""
        if self.space.differences(bag.space):
            raise InputError(
                f"{self.chooser} cannot judge the tiles of {name}, which are in another feature space; "
                "give the slide itself, or leave roi empty"
            )
        origin = bag.origins[0] if len(bag.origins) == 1 else None
        side_px = origin.side_px if origin else None
        chosen, why_none = self._choose(bag.features, bag.centers_px, side_px)
        counts = f"{chosen.sum()} tiles kept, {(~chosen).sum()} {NOT_TUMOR}"
        if self.show and origin and side_px and bag.centers_px is not None:
            region = None if why_none else self._region(bag.centers_px[chosen], side_px)
            self.show(Choice(name, counts, region, origin.bounds_corner or (0, 0), None))
        if why_none:
            raise self._no_tumor(name, why_none)
        return chosen, f"{counts}; {self._label}"

    def _choose(
        self, features: NDArray[np.float32], centers_px: NDArray | None, side_px: float | None
    ) -> tuple[NDArray[np.bool_], str]:
        """The tumor's rows and, if there are none, why."""
        if not len(features):
            return np.zeros(0, bool), "it shows no tissue"
        chosen = self.probabilities(features) > self.threshold
        if not chosen.any():
            return chosen, f"none of its {len(chosen)} tiles is above {self.threshold:g}"
        if chosen.mean() < STRAY_SHARE and self._largest_patch_mm2(chosen, centers_px, side_px) < LEAST_PATCH_MM2:
            why = f"its tiles above {self.threshold:g} are few and scattered: {chosen.sum()} of {len(chosen)}"
            return np.zeros_like(chosen), why
        return chosen, ""

    def _largest_patch_mm2(self, chosen: NDArray[np.bool_], centers_px: NDArray | None, side_px: float | None) -> float:
        """Tiles whose places are not known are taken to lie together."""
        tile_mm2 = (self.space.tile_um / 1000) ** 2
        if centers_px is None or not side_px:
            return float(chosen.sum() * tile_mm2)
        # Grown a little, so that tiles which meet at a corner count as one patch.
        patches = shapely.get_parts(outline_tiles(centers_px[chosen], side_px + 2))
        return float(shapely.area(patches).max() / side_px**2 * tile_mm2)

    @property
    def _label(self) -> str:
        return f"tumor as chosen by {self.chooser}"

    def _region(self, centers_px: NDArray, side_px: float) -> Region:
        area = outline_tiles(centers_px, side_px)
        shapely.prepare(area)
        return Region(area, AUTO, (self._label,), ())

    def _no_tumor(self, name: str, why: str) -> NoTumor:
        return NoTumor(
            f"{self.chooser} finds no tumor in {name} ({why}); if there is some, outline it and give that file as roi, "
            "or lower the setting histology.roi_threshold"
        )


def _as_numbers(corners: NDArray[np.int64]) -> NDArray[np.int64]:
    """One number for each (x, y), so that sets of them can be compared."""
    return corners[..., 0] * 2**32 + corners[..., 1]
