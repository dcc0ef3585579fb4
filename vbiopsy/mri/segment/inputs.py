"""What vbiopsy's own network sees: three phases on a coarse grid, free of the scanner's units."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import ndimage, sparse

from vbiopsy.core.errors import InputError
from vbiopsy.mri.grid import Window
from vbiopsy.mri.study import Study

CHANNELS = 4
_DENOISE_MM = 0.6
DARK = 0.2
"""Added under ratios, in units of typical tissue, so that noise in air and lung does not look like enhancement."""


def resize(volume: np.ndarray, shape: tuple[int, ...], window: Window | None = None) -> np.ndarray:
    """The same field of view in other voxels: linear interpolation to enlarge, the mean over each voxel to shrink.

    With `window`, only that part of the result is computed.
    """
    overlaps = [_overlaps(old, new) for old, new in zip(volume.shape, shape, strict=True)]
    if window is not None:
        overlaps = [matrix[span] for matrix, span in zip(overlaps, window, strict=True)]
        used = [matrix.any(axis=0) for matrix in overlaps]
        volume = volume[np.ix_(*used)]
        overlaps = [matrix[:, columns] for matrix, columns in zip(overlaps, used, strict=True)]
    along_y, along_x = map(sparse.csr_array, overlaps[1:])
    planes = np.stack([(along_x @ (along_y @ plane.astype(np.float32)).T).T for plane in volume])
    return np.tensordot(overlaps[0], planes, axes=1)


def _overlaps(old: int, new: int) -> np.ndarray:
    centers = (np.arange(new)[:, None] + 0.5) * old / new
    half_width = max(old / new, 1) / 2
    edges = np.arange(old)
    overlap = np.clip(np.minimum(centers + half_width, edges + 1) - np.maximum(centers - half_width, edges), 0, None)
    return (overlap / overlap.sum(axis=1, keepdims=True)).astype(np.float32)


def coarse_phases(study: Study, voxel_mm: float) -> np.ndarray:
    """[3, z, y, x]: the pre-contrast, early and last phases, in units of typical pre-contrast tissue."""
    grid = study.grid
    shape = tuple(max(round(length_mm / voxel_mm), 1) for length_mm in grid.spacing * grid.shape)
    phases = np.stack([resize(study.voxels[index], shape) for index in (0, study.post_index, -1)])
    tissue = phases[0][phases[0] > phases[0].mean()]
    if not tissue.size or not tissue.mean() > 0:
        raise InputError("the pre-contrast phase is blank; check that it is the right image")
    return phases / tissue.mean()


def uptake_in(study: Study, window: Window, *, late: bool = False) -> np.ndarray:
    """The early subtraction, or the last one, with a little of its noise taken off."""
    post = study.voxels[-1 if late else study.post_index]
    uptake = post[window].astype(np.float32) - study.voxels[0][window].astype(np.float32)
    return ndimage.gaussian_filter(uptake, _DENOISE_MM / study.grid.spacing)


def overview(coarse: np.ndarray) -> np.ndarray:
    """[channels, z, y, x] in voxels twice as wide."""
    shape = tuple((length + 1) // 2 for length in coarse.shape[1:])
    return np.stack([resize(channel, shape) for channel in coarse])


def channels(phases: torch.Tensor, more: Sequence[torch.Tensor] = ()) -> torch.Tensor:
    """[n, 3, ...] phases to [n, 4, ...]: anatomy, subtraction, relative enhancement and washout.

    Zeros stay zeros in those four. Any `more` follow them, and large values are damped in all.
    """
    pre, early, late = phases.unbind(dim=1)
    uptake = early - pre
    own = [pre, 1.5 * uptake, 1.5 * uptake / (pre.abs() + DARK), 3 * (late - early) / (early.abs() + DARK)]
    raw = torch.stack([*own, *more], 1)
    return raw.div_(raw.abs().div_(4).add_(1))  # in place, as it is large
