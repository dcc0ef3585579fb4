"""A few numbers on a tile's color and texture, from the small picture that the filters read anyway."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.filters import INK_PX

_STEPS_PX = (1, 2, 4)


def small_window(tile: Image.Image, space: FeatureSpace) -> NDArray[np.uint8]:
    """The part that the extractor sees, [INK_PX, INK_PX, 3]."""
    inset = tile.width * (1 - space.window_px / space.tile_px) / 2
    box = inset, inset, tile.width - inset, tile.height - inset
    return np.asarray(tile.resize((INK_PX, INK_PX), Image.Resampling.BOX, box))


def looks_of(windows: NDArray[np.uint8]) -> NDArray[np.float32]:
    """[n, 12]: each color's mean and deviation, and the change of brightness over a few steps down and across."""
    planes = np.ascontiguousarray(np.moveaxis(windows, 3, 1), np.float32)
    light = planes.mean(axis=1)
    changes = [
        np.abs(turned[:, step:] - turned[:, :-step]).mean(axis=(1, 2))
        for turned in (light, light.swapaxes(1, 2))
        for step in _STEPS_PX
    ]
    return np.column_stack([planes.mean(axis=(2, 3)), planes.std(axis=(2, 3)), *changes])
