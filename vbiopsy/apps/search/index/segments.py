"""A run of an index's rows, in memory and as two safetensors files that never change."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load, save

from vbiopsy.apps.search.index.manifest import SegmentFiles
from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_file

SEGMENTS_FOLDER = "segments"


@dataclass(frozen=True, eq=False)
class Segment:
    vectors: np.ndarray
    """Unit rows, float32."""
    centers_px: np.ndarray
    """[rows, 2] in level 0 of the slide; NaN where unknown."""
    probes: np.ndarray
    """Unit vectors of some tiles, rescaled, from which magnification is learned."""
    probe_zooms: np.ndarray
    """log2 of each probe's field of view over a tile's."""
    probe_rows: np.ndarray


def write_segment(folder: Path, segment: Segment, pictures: Sequence[bytes]) -> SegmentFiles:
    album: dict[str, np.ndarray] = {
        "webp": np.frombuffer(b"".join(pictures), np.uint8),
        "offsets": np.array([0, *accumulate(map(len, pictures))], np.int64),
    }
    return SegmentFiles(
        n_tiles=len(segment.vectors), vectors=_write(folder, vars(segment)), pictures=_write(folder, album)
    )


def read_segment(folder: Path, files: SegmentFiles, width: int) -> Segment:
    path = _path(folder, files.vectors)
    try:
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() != files.vectors:
            raise ValueError("its checksum has changed")
        segment = Segment(**load(content))
        rows, probes = files.n_tiles, segment.probe_rows.size
        shapes = [array.shape for array in vars(segment).values()]
        if shapes != [(rows, width), (rows, 2), (probes, width), (probes,), (probes,)]:
            raise ValueError(f"it does not hold {rows} tiles of {width} features")
    except (OSError, ValueError, TypeError, SafetensorError) as error:
        raise _damaged(path, error) from error
    return segment


def read_picture(folder: Path, files: SegmentFiles, row: int) -> bytes:
    path = _path(folder, files.pictures)
    try:
        with safe_open(path, "numpy") as album:
            start, end = album.get_slice("offsets")[row : row + 2].tolist()
            return album.get_slice("webp")[start:end].tobytes() if end > start else b""
    except (OSError, ValueError, OverflowError, SafetensorError) as error:
        raise _damaged(path, error) from error


def _write(folder: Path, arrays: dict[str, np.ndarray]) -> str:
    content = save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    digest = hashlib.sha256(content).hexdigest()
    with atomic_file(_path(folder, digest)) as temporary:
        temporary.write_bytes(content)
    return digest


def _path(folder: Path, digest: str) -> Path:
    return folder / SEGMENTS_FOLDER / f"{digest}.safetensors"


def _damaged(path: Path, error: Exception) -> InputError:
    return InputError(f"{path} is missing or damaged ({error}); copy or make the index again")
