"""A map of an index in two dimensions, by UMAP."""

import warnings

import numpy as np
import pandas as pd
from scipy import sparse

from vbiopsy.apps.search.index.index import Index
from vbiopsy.core.errors import InputError, import_extra
from vbiopsy.stats.nearest import unit

NEIGHBORS, MIN_DISTANCE = 10, 0.2
LEAST_POINTS, MOST_POINTS = 12, 20_000


def atlas_points(index: Index, allowed: np.ndarray, unit_name: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A vector for each tile, or the mean of each slide or patient; and the row that is most like each."""
    rows = np.flatnonzero(allowed)
    if unit_name == "tile":
        rows = np.sort(np.random.default_rng(seed).permutation(rows)[:MOST_POINTS])
        return index.vectors[rows], rows
    groups, names = pd.factorize(
        (index.catalog.owners if unit_name == "patient" else index.catalog.codes("slide"))[rows]
    )
    members = sparse.csr_array((np.ones(len(rows), np.float32), (groups, rows)), (len(names), len(index)))
    chosen = np.sort(np.random.default_rng(seed).permutation(len(names))[:MOST_POINTS])
    means, owned = unit(members[chosen] @ index.vectors), np.split(members.indices, members.indptr[1:-1])
    typical = [
        owned[group][np.argmax(index.vectors[owned[group]] @ mean)] for group, mean in zip(chosen, means, strict=True)
    ]
    return means, np.array(typical, int)


def umap_layout(vectors: np.ndarray, seed: int) -> np.ndarray:
    """[points, 2], with the paper's settings."""
    if len(vectors) < LEAST_POINTS:
        raise InputError(f"an atlas needs {LEAST_POINTS} points, and there are {len(vectors)}; try --per tile")
    with warnings.catch_warnings(action="ignore", category=ImportWarning):  # about its TensorFlow variant
        umap = import_extra("umap", "search")
    mapper = umap.UMAP(
        NEIGHBORS, min_dist=MIN_DISTANCE, metric="cosine", random_state=seed, n_jobs=1, compatibility_layout=True
    )
    return mapper.fit_transform(vectors)
