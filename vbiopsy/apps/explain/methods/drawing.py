"""The one way in which a changed feature vector is drawn: in the layout of the vector that it started from.

Where a generator derives its noise from the features, every step of a walk would otherwise reshuffle the tile. For a
generator with stored noise, as the published ones are, this is ordinary drawing.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from vbiopsy.core.device import full_precision
from vbiopsy.gan.tile_generator import TileGenerator
from vbiopsy.learn.pixels import HALF_RANGE, levels_of, to_uint8
from vbiopsy.packs.pack import Pack

_BATCH_PIXELS = {"cpu": 4 * 128**2, "cuda": 8 * 512**2}
_RADIUS_OF_LENGTH = 0.5


def draw_changed(generator: TileGenerator, start: Tensor, changed: Tensor, window_px: int | None = None) -> Tensor:
    """[n, 3, h, w], differentiable in `changed` [n, d]. `start` is [d], or [n, d] with a row for each."""
    with torch.autocast(changed.device.type, enabled=False):
        return generator.synthesize(start.detach().expand_as(changed), generator.styles(changed), window_px)


def changed_tiles(pack: Pack, start: np.ndarray, changed: np.ndarray) -> np.ndarray:
    """uint8 [n, h, w, 3]. Where nothing has changed, it is the tile that `pack.reconstruct` draws."""
    with torch.no_grad(), full_precision():
        pairs = in_batches(pack, np.broadcast_to(start, changed.shape), changed, singly=pack.device.type == "cpu")
        return np.concatenate([to_uint8(draw_changed(pack.generator, layout, vector)) for layout, vector in pairs])


def in_batches(pack: Pack, *arrays: np.ndarray, singly: bool = False) -> Iterator[list[Tensor]]:
    """The same few rows of each array, as float32 on the pack's device: as many as can be drawn with gradients."""
    pixels = _BATCH_PIXELS.get(pack.device.type, _BATCH_PIXELS["cpu"])
    size = 1 if singly else max(1, pixels // pack.space.tile_px**2)
    for first in range(0, len(arrays[0]), size):
        yield [torch.from_numpy(np.array(rows[first : first + size], np.float32)).to(pack.device) for rows in arrays]


def as_saved(images: Tensor) -> Tensor:
    """Drawn images with the values that their PNG files would have. Gradients pass through the rounding."""
    levels = levels_of(images)
    return (levels.detach().floor() + (levels - levels.detach())) / HALF_RANGE - 1


def feature_radius(pack: Pack, vector: np.ndarray) -> float:
    """The unit of distance between feature vectors: about how far a tile's vector lies from the mean of all tiles.

    A generator that standardizes its input has recorded it. Any other ignores a vector's length, which is then all
    that there is to go by.
    """
    if pack.generator.architecture.standardize:
        return float(pack.generator.feature_scale.norm())
    return _RADIUS_OF_LENGTH * float(np.linalg.norm(vector))
