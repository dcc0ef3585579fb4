"""One image in; similar tiles, what their labels say, predicted markers and a magnification out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vbiopsy.apps.screening.markers import MARKERS_FILE, MarkerCall, Markers
from vbiopsy.apps.search.index.catalog import Filter
from vbiopsy.apps.search.index.index import Index
from vbiopsy.apps.search.index.magnification import Magnification
from vbiopsy.core.errors import InputError
from vbiopsy.core.space import FeatureSpace
from vbiopsy.core.tables import column_key
from vbiopsy.histology.tiles import resize_tile

if TYPE_CHECKING:
    from vbiopsy.histology.extractors import Extractor

MOST_HITS = 1000
LEAST_IMAGE_PX = 16
LEAST_FIELD = 0.9


@dataclass(frozen=True)
class Hit:
    row: int
    similarity: float
    name: str
    slide: str
    patient: str
    """Empty where nothing says whose it is."""
    labels: Mapping[str, str]
    synthetic: bool
    center_px: tuple[float, float] | None
    """In level 0 of the slide."""


@dataclass(frozen=True)
class Vote:
    """The commonest value of a label among the hits that have one; in a tie, the nearer hit's."""

    column: str
    value: str
    count: int
    of: int

    def __str__(self) -> str:
        return f"{self.column}: {self.value} in {self.count} of {self.of} hits."


@dataclass(frozen=True)
class SearchResult:
    hits: tuple[Hit, ...]
    votes: tuple[Vote, ...]
    markers: tuple[MarkerCall, ...] = ()
    magnification: Magnification | None = None
    caution: str = ""
    """That the image's scale was assumed, or that it looks wrong and so there are no votes or markers."""


class Searcher:
    """Open it once and ask often. The extractor loads at the first image."""

    def __init__(self, folder: Path | str, device: str = "auto", weights: Path | None = None) -> None:
        self.index, self._device, self._weights = Index(folder), device, weights
        path = self.index.folder / MARKERS_FILE
        self.markers = Markers.read(path) if path.exists() else None
        if self.markers:
            self.markers.require_space(self.index.space)

    @cached_property
    def extractor(self) -> "Extractor":
        from vbiopsy.core.device import pick_device
        from vbiopsy.histology.extractors import load_extractor

        weights = self._weights or self.index.manifest.local_weights
        return load_extractor(self.index.space, weights).to(pick_device(self._device))

    def search(
        self,
        image: np.ndarray,
        k: int = 10,
        where: Filter | None = None,
        *,
        mpp: float | None = None,
        one_a_slide: bool = True,
    ) -> SearchResult:
        """uint8 [h, w, 3]. Its central square is one tile or, given its `mpp`, a tile is cut from its center."""
        allowed, space = self.allowed(k, where), self.index.space
        square = central_square(image, space, mpp)
        tile = resize_tile(square, space.tile_px)
        views = self.extractor.embed(np.stack([tile, np.rot90(tile)]))
        hits = self._hits(views, k, allowed, one_a_slide)
        magnification = self.index.probes.estimate(square, space, self.extractor.embed)
        if mpp is None and magnification and not magnification.matches:
            caution = (
                "At another scale than the index's, likeness says little about labels, so there are no votes or "
                f"markers; give a field {space.tile_um:g} µm wide, or the image's --mpp to `vbiopsy search query`."
            )
            return SearchResult(hits, (), (), magnification, caution)
        caution = ""
        if mpp is None and magnification is None:
            caution = f"This index cannot check an image's scale; it is taken to be {space.tile_um:g} µm wide."
        return SearchResult(hits, self._votes(hits), self._calls(views, hits), magnification, caution)

    def search_row(
        self, row: int, k: int = 10, where: Filter | None = None, *, one_a_slide: bool = True
    ) -> SearchResult:
        """Other patients' tiles that are like one of the index's own."""
        self.index.require_row(row)
        patients = self.index.catalog.owners
        hits = self._hits(
            self.index.vectors[[row]], k, self.allowed(k, where) & (patients != patients[row]), one_a_slide
        )
        return SearchResult(hits, self._votes(hits))

    def allowed(self, k: int, where: Filter | None) -> np.ndarray:
        if not 1 <= k <= MOST_HITS:
            raise InputError(f"k is {k}; ask for 1 to {MOST_HITS} hits")
        return self.index.catalog.allowed(where)

    def _hits(self, queries: np.ndarray, k: int, allowed: np.ndarray, one_a_slide: bool) -> tuple[Hit, ...]:
        found, catalog, hits = self.index.nearest(queries, k, allowed, one_a_slide=one_a_slide), self.index.catalog, []
        for row, similarity in zip(found.rows.tolist(), found.similarities.tolist(), strict=True):
            source, (x, y) = catalog.source(catalog.source_of_row[row]), self.index.centers_px[row].tolist()
            center = None if np.isnan(x) else (x, y)
            hits.append(
                Hit(row, similarity, source.name, source.slide, source.patient, source.labels, source.synthetic, center)
            )
        return tuple(hits)

    def _votes(self, hits: Sequence[Hit]) -> tuple[Vote, ...]:
        counts = {name: Counter(_values(hits, name)) for name in self.index.catalog.choices}
        return tuple(Vote(name, *count.most_common(1)[0], count.total()) for name, count in counts.items() if count)

    def _calls(self, views: np.ndarray, hits: Sequence[Hit]) -> tuple[MarkerCall, ...]:
        """Where the markers were learned by cohort, only those of the hits' commonest cohort apply."""
        if not self.markers:
            return ()
        cohorts = Counter(_values(hits, self.markers.cohort_column or ""))
        return self.markers.predict(views, cohorts.most_common(1)[0][0] if cohorts else None)


def _values(hits: Sequence[Hit], column: str) -> list[str]:
    return [value for hit in hits for name, value in hit.labels.items() if column_key(name) == column_key(column)]


def central_square(image: np.ndarray, space: FeatureSpace, mpp: float | None) -> np.ndarray:
    image = np.asarray(image)
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or min(image.shape[:2]) < LEAST_IMAGE_PX:
        raise InputError(
            f"the image is {image.dtype} {list(image.shape)}; give uint8 [h, w, 3], of {LEAST_IMAGE_PX} px or more"
        )
    height, width = image.shape[:2]
    side = min(height, width)
    if mpp is not None:
        if not 0 < mpp <= space.tile_um / LEAST_IMAGE_PX:
            raise InputError(f"mpp is {mpp:g}; give the µm per pixel, such as 0.25 or 0.5")
        if side * mpp < LEAST_FIELD * space.tile_um:
            raise InputError(
                f"the image covers {side * mpp:.0f} µm, less than the index's tiles of {space.tile_um:g} µm; "
                "give a wider field, or check its mpp"
            )
        side = min(side, round(space.tile_um / mpp))
    top, left = (height - side) // 2, (width - side) // 2
    return image[top : top + side, left : left + side]
