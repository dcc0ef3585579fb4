"""Enough of a slide's tiles to know their mean, which is all that a study learns from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from openslide import OpenSlideError

from vbiopsy.core.read_ahead import read_ahead
from vbiopsy.histology.embedder import Embedder
from vbiopsy.histology.embedding import Embedded, Sample, SlideTiles
from vbiopsy.histology.estimate import LEAST_TILES, Tumor, sample_until_settled
from vbiopsy.histology.examples import example_windows
from vbiopsy.histology.grid import Grid, plan_grid
from vbiopsy.histology.looks import looks_of, small_window
from vbiopsy.histology.region import Region
from vbiopsy.histology.rejection import UNREADABLE, tissue_picture
from vbiopsy.histology.spread import along_a_path

if TYPE_CHECKING:
    from vbiopsy.histology.extractors import Extractor

SEED = 0
"""Not the study's seed: a slide has one mean, and a study with another seed embeds nothing anew."""
REFERENCE_PATIENTS = 24
_TILES_AT_ONCE = 256


def sample_tiles(
    embedder: Embedder, region: Region | None, embed: Callable[[NDArray[np.int64]], Embedded] | None = None
) -> SlideTiles | None:
    """None if no sample will do. `embed` takes corners of tissue and gives the tumor's tiles, if not all are that."""
    grid = plan_grid(embedder.slide, embedder.space, region)
    tolerance = embedder.settings.mean_tolerance
    if not tolerance or len(grid.corners) <= LEAST_TILES:
        return None
    tissue, looks, filtered = _tissue(embedder, grid)
    path = along_a_path(grid.corners[tissue])
    tissue = tissue[path]
    embed = embed or partial(embedder.embed, are_tissue=True)
    rejected = Counter[str]()

    def embed_at(positions: NDArray[np.intp]) -> Tumor:
        embedded = embed(grid.corners[tissue[positions]])
        rejected.update(embedded.rejected)
        return positions[embedded.kept], embedded.features

    def allowed_error() -> float:
        return tolerance * reference_distance(embedder.extractor)

    estimate = sample_until_settled(looks[path], embed_at, allowed_error, np.random.default_rng(SEED))
    if estimate is None:
        return None
    kept = tissue[estimate.tumor]
    covered = _nearest_to_kept(grid, tissue, tissue[estimate.taken], kept) if rejected.total() else tissue
    sample = Sample(estimate.weights, len(tissue), filtered, covered)
    return SlideTiles(grid, Embedded(estimate.features, kept.tolist(), rejected), embedder.space, sample)


@lru_cache(maxsize=1)
def reference_distance(extractor: Extractor) -> float:
    """Between tiles of two breast cancers. Each extractor has its own scale, and a cohort's would change as it grew."""
    from scipy.spatial.distance import pdist

    return float(pdist(extractor.embed(example_windows(extractor.space, REFERENCE_PATIENTS)[:, 0])).mean())


def _tissue(embedder: Embedder, grid: Grid) -> tuple[NDArray[np.intp], NDArray[np.float32], Counter[str]]:
    """The tiles that pass the filters, their looks, and why the others do not."""

    def read(corner: NDArray[np.int64]) -> NDArray[np.uint8] | str:
        left, top = corner.tolist()
        try:
            picture = tissue_picture(embedder.slide, left, top, grid.side_px, embedder.settings)
        except OpenSlideError:
            return UNREADABLE
        return picture if isinstance(picture, str) else small_window(picture, embedder.space)

    tissue = []
    looks = []
    windows: list[NDArray[np.uint8]] = []
    filtered = Counter[str]()
    with ThreadPoolExecutor(embedder.extractor.readers) as pool:
        for index, result in enumerate(read_ahead(pool, read, grid.corners, _TILES_AT_ONCE)):
            if isinstance(result, str):
                filtered[result] += 1
                continue
            if len(windows) == _TILES_AT_ONCE:
                looks.append(looks_of(np.stack(windows)))
                windows = []
            tissue.append(index)
            windows.append(result)
    looks.append(looks_of(np.stack(windows)) if windows else np.empty(0, np.float32))
    return np.array(tissue, np.intp), np.concatenate(looks), filtered


def _nearest_to_kept(
    grid: Grid, tissue: NDArray[np.intp], taken: NDArray[np.intp], kept: NDArray[np.intp]
) -> NDArray[np.intp]:
    """A tile that was not looked at is shown as the nearest that was."""
    from scipy.spatial import KDTree

    _, nearest = KDTree(grid.corners[taken]).query(grid.corners[tissue])
    return tissue[np.isin(taken[nearest], kept)]
