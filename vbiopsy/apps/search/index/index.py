"""An index, opened for searching.

FAISS's own files are not used: its reader has no checksum, and a damaged file often loads and then answers wrongly.
"""

import hashlib
import sys
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from vbiopsy.apps.search.index.catalog import Catalog
from vbiopsy.apps.search.index.magnification import Probes
from vbiopsy.apps.search.index.manifest import read_manifest
from vbiopsy.apps.search.index.segments import read_picture, read_segment
from vbiopsy.core.errors import InputError, as_path, import_extra
from vbiopsy.core.files import atomic_file
from vbiopsy.stats import nearest as search
from vbiopsy.stats.shortlist import Codes

CODES_FILE = "codes.safetensors"
# On macOS, FAISS and torch each bring an OpenMP runtime, and two in one process crash it. Search is exact there.
FAISS_IS_SAFE = sys.platform != "darwin"


class Index:
    """The vectors are checked and held in memory; pictures are read when they are asked for."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = as_path("folder", folder, "the folder of an index")
        self.manifest = read_manifest(self.folder)
        self.space, n_tiles = self.manifest.space, self.manifest.n_tiles
        if not n_tiles:
            raise InputError(f"the index {folder} is empty; fill it with `vbiopsy search add`")
        self.vectors = np.empty((n_tiles, self.space.feature_dim), np.float32)
        self.centers_px = np.empty((n_tiles, 2))
        self._starts = np.cumsum([0, *(files.n_tiles for files in self.manifest.segments)])
        probes = []
        for start, files in zip(self._starts, self.manifest.segments, strict=False):
            segment = read_segment(self.folder, files, self.space.feature_dim)
            rows = slice(start, start + files.n_tiles)
            self.vectors[rows], self.centers_px[rows] = segment.vectors, segment.centers_px
            probes.append((segment.probes, segment.probe_zooms, segment.probe_rows + start))
        self.catalog = Catalog(self.manifest.sources, self.manifest.labels)
        vectors, zooms, probe_rows = map(np.concatenate, zip(*probes, strict=True))
        self.probes = Probes(vectors, zooms, self.catalog.owners[probe_rows])

    def __len__(self) -> int:
        return len(self.vectors)

    def nearest(
        self, queries: np.ndarray, k: int, allowed: np.ndarray, *, one_a_slide: bool = True, exact: bool = False
    ) -> search.Neighbors:
        slides = self.catalog.codes("slide") if one_a_slide else None
        return search.nearest(self.vectors, queries, k, allowed, slides, None if exact else self.codes)

    def picture(self, row: int) -> bytes:
        """WebP, or nothing for a tile that came from a bag."""
        self.require_row(row)
        position = int(np.searchsorted(self._starts, row, "right")) - 1
        return read_picture(self.folder, self.manifest.segments[position], int(row - self._starts[position]))

    def require_row(self, row: int) -> None:
        if not 0 <= row < len(self):
            raise InputError(f"the index has no row {row}; give one from 0 to {len(self) - 1}")

    @cached_property
    def codes(self) -> Codes | None:
        """A small index needs none. Stored ones that are damaged, out of date or another FAISS's are made again."""
        if len(self) <= search.EXACT_ROWS or not FAISS_IS_SAFE:
            return None
        with suppress(OSError, SafetensorError, KeyError, TypeError):
            arrays = load_file(self.folder / CODES_FILE)
            seal = arrays.pop("seal")
            codes = Codes(**arrays)
            if np.array_equal(seal, self._seal(codes)):
                return codes
        return Codes.of(self.vectors)

    def store_codes(self) -> None:
        if self.codes:
            arrays = {"center": self.codes.center, "rotation": self.codes.rotation, "codes": self.codes.codes}
            with atomic_file(self.folder / CODES_FILE) as temporary:
                # Not save_file, whose files only their owner may read.
                temporary.write_bytes(save(arrays | {"seal": self._seal(self.codes)}))

    def _seal(self, codes: Codes) -> np.ndarray:
        digest = hashlib.sha256("".join(files.vectors for files in self.manifest.segments).encode())
        digest.update(import_extra("faiss", "search").__version__.encode())
        for array in codes.center, codes.rotation, codes.codes:
            digest.update(f"{array.dtype}{array.shape}".encode())
            digest.update(array.data)
        return np.frombuffer(digest.digest(), np.uint8)
