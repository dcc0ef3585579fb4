"""Adding to an index. Segments are written first and the manifest last, so an interruption spoils nothing."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vbiopsy.apps.search.index.catalog import Catalog, Source
from vbiopsy.apps.search.index.index import Index
from vbiopsy.apps.search.index.magnification import rescaled_tiles
from vbiopsy.apps.search.index.manifest import MANIFEST_FILE, Manifest, require_within_limit
from vbiopsy.apps.search.index.segments import SEGMENTS_FOLDER, Segment, write_segment
from vbiopsy.core.errors import InputError
from vbiopsy.core.files import TEMPORARY_PREFIX
from vbiopsy.histology.embedding import embed_stream
from vbiopsy.histology.pictures import encode_picture
from vbiopsy.stats.nearest import unit

if TYPE_CHECKING:
    from vbiopsy.histology.extractors import Extractor

SEGMENT_TILES = 20_000
SEGMENT_SECONDS = 120
PROBED_TILES = 128


@dataclass
class _Pending:
    since: float
    sources: list[Source] = field(default_factory=list)
    vectors: list[np.ndarray] = field(default_factory=list)
    centers_px: list[np.ndarray] = field(default_factory=list)
    pictures: list[bytes] = field(default_factory=list)
    sample: dict[int, tuple[int, np.ndarray]] = field(default_factory=dict)
    """A reservoir of rows with their whole tiles, from which magnification is learned."""


class IndexWriter:
    """The caller holds the folder's lock. Vectors need no `extractor`; tiles do."""

    def __init__(self, folder: Path, manifest: Manifest, extractor: "Extractor | None" = None) -> None:
        self.folder, self.manifest, self._extractor = folder, manifest, extractor
        stored = Catalog(manifest.sources, manifest.labels)
        self.sources = [stored.source(position) for position in range(len(manifest.sources.name))]
        """What is stored. Labels that are changed here are written by the next `commit`."""
        self._pending, self._rng = _Pending(time.monotonic()), np.random.default_rng(manifest.n_tiles)
        for leftover in (folder / SEGMENTS_FOLDER).glob(f"{TEMPORARY_PREFIX}*"):
            leftover.unlink()

    def add_tiles(
        self,
        sources: Sequence[Source],
        tile: Callable[[int], np.ndarray],
        centers_px: np.ndarray,
        known: Mapping[int, np.ndarray] = {},
    ) -> None:
        """`tile` reads each of the sources' tiles by its position among them. The `known` have their features."""
        extractor, pending = self._extractor, self._pending
        pictures = [b""] * len(centers_px)
        assert extractor

        def window(position: int) -> np.ndarray:
            pixels = tile(position)
            pictures[position] = encode_picture(pixels)
            return known[position] if position in known else extractor.window(pixels)

        vectors = embed_stream(range(len(pictures)), window, extractor).features
        sample = {}
        for position, row in enumerate(range(len(pending.pictures), len(pending.pictures) + len(pictures))):
            slot = row if row < PROBED_TILES else int(self._rng.integers(row + 1))
            if slot < PROBED_TILES:
                sample[slot] = row, tile(position)
        self._add(sources, vectors, centers_px, pictures)
        pending.sample |= sample
        self._commit_if_due()

    def add_vectors(self, sources: Sequence[Source], vectors: np.ndarray, centers_px: np.ndarray | None = None) -> None:
        centers_px = np.full((len(vectors), 2), np.nan) if centers_px is None else centers_px
        self._add(sources, vectors, centers_px, [b""] * len(vectors))
        self._commit_if_due()

    def commit(self) -> None:
        pending, segments = self._pending, self.manifest.segments
        if pending.sources:
            segments += (write_segment(self.folder, self._segment(), pending.pictures),)
        if segments:
            sources = self.sources + pending.sources
            catalog = Catalog.of(sources)
            changed = {"segments": segments, "sources": catalog.sources, "labels": catalog.labels}
            manifest = Manifest.model_validate(dict(self.manifest) | changed)
            manifest.write(self.folder / MANIFEST_FILE)
            self.manifest, self.sources, self._pending = manifest, sources, _Pending(time.monotonic())

    def finish(self) -> Index:
        """Commit, read everything back, and store the shortlist's codes."""
        self.commit()
        index = Index(self.folder)
        index.store_codes()
        return index

    def _add(self, sources: Sequence[Source], vectors: np.ndarray, centers: np.ndarray, pictures: list[bytes]) -> None:
        pending = self._pending
        require_within_limit(self.manifest.n_tiles + len(pending.pictures) + len(vectors), self.manifest.space)
        if not np.isfinite(vectors).all():
            raise InputError("its features hold NaN or infinity; check the extractor's weights")
        pending.vectors.append(unit(vectors))
        pending.centers_px.append(centers)
        pending.pictures += pictures
        pending.sources += sources

    def _commit_if_due(self) -> None:
        if len(self._pending.pictures) >= SEGMENT_TILES or time.monotonic() - self._pending.since > SEGMENT_SECONDS:
            self.commit()

    def _segment(self) -> Segment:
        pending = self._pending
        probes: np.ndarray = np.empty((0, self.manifest.space.feature_dim))
        zooms, rows = np.empty(0), np.empty(0, np.int64)
        if pending.sample and self._extractor:
            sampled, tiles = zip(*pending.sample.values(), strict=True)
            rescaled, zooms, chosen = rescaled_tiles(tiles, self._rng)
            probes, rows = self._extractor.embed(rescaled), np.array(sampled, np.int64)[chosen]
        return Segment(np.concatenate(pending.vectors), np.concatenate(pending.centers_px), unit(probes), zooms, rows)
