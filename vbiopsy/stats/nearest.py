"""Nearest rows by cosine similarity: exact among few rows, and from a shortlist among many."""

from dataclasses import dataclass

import numpy as np

from vbiopsy.stats.shortlist import Codes

EXACT_ROWS = 16_384
SHORTLIST = 1000
TRUSTED = 250
"""So many of a shortlist's best are taken as the true nearest. Its tail has gaps."""
_ROWS_IN_CACHE = 128


@dataclass(frozen=True, eq=False)
class Neighbors:
    rows: np.ndarray
    similarities: np.ndarray


def unit(vectors: np.ndarray) -> np.ndarray:
    """float32 rows of length 1. A row of zeros stays so, and is like nothing."""
    vectors = np.asarray(vectors, np.float32)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), np.finfo(np.float32).tiny)


def nearest(
    vectors: np.ndarray,
    queries: np.ndarray,
    k: int,
    allowed: np.ndarray,
    groups: np.ndarray | None = None,
    codes: Codes | None = None,
) -> Neighbors:
    """The `k` allowed rows of unit `vectors` that are most like any of `queries`, the views of one image.

    With `groups`, a number for each row, only the best row of each counts. Without `codes`, the search is exact.
    """
    queries, left = unit(queries), allowed.copy()
    groups = np.arange(len(vectors)) if groups is None else groups
    rows, similarities = np.empty(0, int), np.empty(0, np.float32)
    while len(rows) < k and left.any():
        shortlisted = codes is not None and np.count_nonzero(left) > EXACT_ROWS
        candidates = codes.shortlist(queries, SHORTLIST, left) if codes and shortlisted else np.flatnonzero(left)
        scores = _similarities(vectors, candidates, queries)
        order = np.argsort(-scores, kind="stable")[: TRUSTED if shortlisted else None]
        best = order[np.sort(np.unique(groups[candidates[order]], return_index=True)[1])]
        rows, similarities = np.append(rows, candidates[best]), np.append(similarities, scores[best])
        if len(rows) < k:  # one large slide may fill a whole shortlist
            left &= ~np.isin(groups, groups[rows])
    top = np.argsort(-similarities, kind="stable")[:k]
    return Neighbors(rows[top], similarities[top].clip(-1, 1))


def _similarities(vectors: np.ndarray, rows: np.ndarray, queries: np.ndarray) -> np.ndarray:
    parts = (vectors[rows[start : start + _ROWS_IN_CACHE]] for start in range(0, len(rows), _ROWS_IN_CACHE))
    return np.concatenate([np.max([part @ query for query in queries], axis=0) for part in parts])
