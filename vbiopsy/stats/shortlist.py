"""The shortlist of a large index, from FAISS's RaBitQ: one bit a dimension, after centering and a random rotation.

Among unit vectors the nearest by distance are the nearest by cosine. Every code is scanned, so there are no clusters
to train or graph to build, no addition can outdate the index, and a filter costs no recall.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from vbiopsy.core.errors import import_extra

LEAST_BITS = 1024
ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Codes:
    center: np.ndarray
    rotation: np.ndarray
    """[features, bits]. Narrow vectors are turned into a wider space, so that they get as many bits."""
    codes: np.ndarray
    """uint8 [rows, bytes], laid out as this release of FAISS does."""

    @classmethod
    def of(cls, vectors: np.ndarray) -> "Codes":
        width = vectors.shape[1]
        basis = np.linalg.qr(np.random.default_rng(0).standard_normal((max(width, LEAST_BITS), width)))[0]
        rotation, quantizer = np.ascontiguousarray(basis.T, np.float32), _quantizer(len(basis))
        center = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        parts = (vectors[start : start + ROWS_AT_ONCE] for start in range(0, len(vectors), ROWS_AT_ONCE))
        return cls(
            center, rotation, np.concatenate([quantizer.sa_encode((part - center) @ rotation) for part in parts])
        )

    def shortlist(self, queries: np.ndarray, count: int, allowed: np.ndarray) -> np.ndarray:
        """The `count` allowed rows that seem nearest to each query, together. The filter acts within the scan."""
        faiss = import_extra("faiss", "search")
        bitmap = np.packbits(allowed, bitorder="little")
        only = None if allowed.all() else faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bitmap))
        _, rows = self._scanner[0].search((queries - self.center) @ self.rotation, count, params=only)
        return np.unique(rows[rows >= 0])

    @cached_property
    def _scanner(self) -> tuple[Any, Any]:
        """With the plain index that it was packed from, to which FAISS keeps a pointer."""
        plain = _quantizer(self.rotation.shape[1])
        plain.add_sa_codes(self.codes)
        return import_extra("faiss", "search").IndexRaBitQFastScan(plain), plain


def _quantizer(bits: int) -> Any:
    quantizer = import_extra("faiss", "search").IndexRaBitQ(bits)
    quantizer.train(np.zeros((1, bits), np.float32))  # all that it learns is a center
    return quantizer
