"""The shortlist of a large index: 1,024 sign bits a vector, scanned by FAISS.

The share of random planes that part two vectors estimates their angle (Charikar, 2002). The planes pass through the
mean, since all tiles point much the same way from the origin. Nothing is trained, so no addition can outdate the codes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from vbiopsy.core.errors import import_extra

BITS = 1024
ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class SignCodes:
    center: np.ndarray
    planes: np.ndarray
    """[features, BITS]."""
    bits: np.ndarray
    """uint8 [rows, BITS / 8]."""

    @classmethod
    def of(cls, vectors: np.ndarray) -> "SignCodes":
        width, rng = vectors.shape[1], np.random.default_rng(0)
        # Planes at right angles repeat one another less.
        rotations = [np.linalg.qr(rng.standard_normal((width, min(width, BITS))))[0] for _ in range(0, BITS, width)]
        planes = np.ascontiguousarray(np.hstack(rotations)[:, :BITS], np.float32)
        center = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        parts = (vectors[start : start + ROWS_AT_ONCE] for start in range(0, len(vectors), ROWS_AT_ONCE))
        return cls(center, planes, np.concatenate([_signs(part, center, planes) for part in parts]))

    def shortlist(self, queries: np.ndarray, count: int, allowed: np.ndarray) -> np.ndarray:
        """The `count` allowed rows at the smallest angle to each query, together. The filter acts within the scan."""
        faiss = import_extra("faiss", "search")
        bitmap = np.packbits(allowed, bitorder="little")
        only = None if allowed.all() else faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bitmap))
        _, rows = self._scanner.search(_signs(queries, self.center, self.planes), count, params=only)
        return np.unique(rows[rows >= 0])

    @cached_property
    def _scanner(self) -> Any:
        scanner = import_extra("faiss", "search").IndexBinaryFlat(BITS)
        scanner.add(self.bits)
        return scanner


def _signs(vectors: np.ndarray, center: np.ndarray, planes: np.ndarray) -> np.ndarray:
    return np.packbits((vectors - center) @ planes > 0, axis=1)
