"""The same field of view in other voxels: linear interpolation to enlarge, the mean over each voxel to shrink."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import sparse

from vbiopsy.mri.grid import Window


def resize(volume: np.ndarray, shape: tuple[int, ...], window: Window | None = None) -> np.ndarray:
    """With `window`, only that part of the result is computed."""
    overlaps = [_overlaps(old, new) for old, new in zip(volume.shape, shape, strict=True)]
    if window is not None:
        rows = [matrix[span] for matrix, span in zip(overlaps, window, strict=True)]
        used = [_span_of(matrix.T) for matrix in rows]
        return _applied([matrix[:, span] for matrix, span in zip(rows, used, strict=True)], volume[*used])
    along_y, along_x = map(sparse.csr_array, overlaps[1:])
    planes = np.stack([(along_x @ (along_y @ plane.astype(np.float32)).T).T for plane in volume])
    return np.tensordot(overlaps[0], planes, axes=1)


def resize_part(
    part: np.ndarray, window: Window, old_shape: tuple[int, ...], shape: tuple[int, ...]
) -> tuple[Window, np.ndarray]:
    """For a volume that is zero but for that window of it: the window of the result that it reaches, and its values."""
    columns = [_overlaps(old, new)[:, span] for old, new, span in zip(old_shape, shape, window, strict=True)]
    reached = tuple(_span_of(matrix) for matrix in columns)
    return reached, _applied([matrix[span] for matrix, span in zip(columns, reached, strict=True)], part)


def finer(volume: np.ndarray, coarse_shape: tuple[int, ...], window: Window) -> np.ndarray:
    """What a volume on any grid shows in that window of a coarse grid, in voxels half as wide as the coarse ones."""
    return resize(volume, fine_shape(coarse_shape), doubled(window))


def fine_shape(coarse_shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(2 * length for length in coarse_shape)


def doubled(window: Window) -> Window:
    return tuple(slice(2 * span.start, 2 * span.stop) for span in window)


def split_voxels(mask: np.ndarray) -> np.ndarray:
    return mask.repeat(2, axis=0).repeat(2, axis=1).repeat(2, axis=2)


def _span_of(matrix: np.ndarray) -> slice:
    """The rows that hold anything."""
    indices = np.flatnonzero(matrix.any(axis=1))
    return slice(int(indices[0]), int(indices[-1]) + 1)


def _applied(matrices: Sequence[np.ndarray], volume: np.ndarray) -> np.ndarray:
    along_z, along_y, along_x = matrices
    return np.tensordot(along_z, along_y @ (volume.astype(np.float32) @ along_x.T), axes=1)


@lru_cache(32)
def _overlaps(old: int, new: int) -> np.ndarray:
    centers = (np.arange(new)[:, None] + 0.5) * old / new
    half_width = max(old / new, 1) / 2
    edges = np.arange(old)
    overlap = np.clip(np.minimum(centers + half_width, edges + 1) - np.maximum(centers - half_width, edges), 0, None)
    return (overlap / overlap.sum(axis=1, keepdims=True)).astype(np.float32)
