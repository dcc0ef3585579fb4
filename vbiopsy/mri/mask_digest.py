"""What tells one mask from another."""

import hashlib
from pathlib import Path

import numpy as np

from vbiopsy.mri.files import open_image_file
from vbiopsy.mri.grid import Orientation
from vbiopsy.mri.stack import about

_STEPS_A_MM = 100


def mask_digest(path: Path) -> str:
    """Of a mask file's voxels and grid, whatever its number type, compression and order of axes."""
    with about("mask", path):
        stack = open_image_file(path)
        tumor = Orientation.of(stack.grid).apply(next(stack.read())) != 0
    grid = stack.grid.upright
    geometry = np.round(np.vstack([grid.origin, grid.steps]) * _STEPS_A_MM).astype(int)
    digest = hashlib.sha256(repr((grid.shape, geometry.tolist())).encode())
    digest.update(np.packbits(tumor).tobytes())
    return f"m{digest.hexdigest()[:16]}"  # the letter keeps a spreadsheet from reading 12e345 as a number
