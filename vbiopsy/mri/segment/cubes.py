"""The cubes of 24 mm that get a close look: where they lie, and what they show."""

import numpy as np

from vbiopsy.mri.grid import Window
from vbiopsy.mri.segment.resampling import finer
from vbiopsy.mri.segment.scene import Scene

SIDE = 24
"""In fine voxels, which are half as wide as the tumor network's."""
RIM = 3
"""The outermost fine voxels see too little around them, so their answers do not count."""
LEAST_LOGIT = -7.0
LOGIT_UNIT = 4.0
"""The tumor network's logits are shown in this unit."""
_REACH = 3
"""Coarse voxels this near to a cube's middle need no cube of their own."""


def middles(logits: np.ndarray, allowed: np.ndarray, least: float, most: int) -> np.ndarray:
    """[n, 3] coarse voxels: the likeliest, then the likeliest beyond its reach, and so on."""
    voxels = np.argwhere(allowed & (logits > least))
    free, found = np.ones(logits.shape, bool), []
    for voxel in map(tuple, voxels[np.argsort(-logits[*voxels.T], kind="stable")].tolist()):
        if free[voxel]:
            found.append(voxel)
            free[tuple(slice(max(index - _REACH, 0), index + _REACH + 1) for index in voxel)] = False
            if len(found) == most:
                break
    return np.array(found, int).reshape(-1, 3)


def window_at(middle: np.ndarray, shape: tuple[int, ...]) -> Window:
    """On the coarse grid, and moved into it as far as it fits."""
    side = SIDE // 2
    starts = np.clip(middle - side // 2, 0, np.maximum(np.array(shape) - side, 0)).tolist()
    return tuple(slice(start, min(start + side, length)) for start, length in zip(starts, shape, strict=True))


def cube_maps(scene: Scene, logits: np.ndarray, middle: np.ndarray) -> np.ndarray:
    """The three phases, the landmarks at the middle, and last the tumor network's answer."""
    window = window_at(middle, logits.shape)
    first = finer(logits, logits.shape, window) / LOGIT_UNIT
    landmarks = (np.full_like(first, value) for value in scene.anatomy.landmarks[:, *(middle // 2)])
    return filled(np.stack([*scene.phases.fine(window), *landmarks, first]))


def filled(maps: np.ndarray) -> np.ndarray:
    """In a view thinner than a cube, zeros lie beyond the far edge."""
    return np.pad(maps, [(0, 0), *((0, SIDE - length) for length in maps.shape[1:])])
