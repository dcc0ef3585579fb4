"""Wide crops that are kept on the device, from which each step cuts fresh tiles."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from pancancer.fields import TILE_PX, training_sources
from torch import Tensor
from torch.nn import functional

from vbiopsy.gan.crops import draw_tiles
from vbiopsy.learn.pixels import HALF_RANGE

CROP_PX = 192
"""A tile fits into this at any angle."""
STAIN_VARIATION = 0.5
WARPED_SHARE = 0.55
STRETCH_SD, BEND_PX, BEND_KNOTS = 0.06, 2.5, 4


def wide_crops(fields: pd.DataFrame, count: int) -> np.ndarray:
    """uint8 [count, CROP_PX, CROP_PX, 3]"""
    return draw_tiles(training_sources(fields, CROP_PX), count, CROP_PX, np.random.default_rng(0), STAIN_VARIATION)


def centers_of(crops: np.ndarray) -> np.ndarray:
    margin = (CROP_PX - TILE_PX) // 2
    return np.ascontiguousarray(crops[:, margin:-margin, margin:-margin])


@dataclass(frozen=True)
class Bank:
    crops: Tensor
    weights: Tensor
    """How often each is drawn."""

    def tiles(self, count: int) -> Tensor:
        """[count, 3, TILE_PX, TILE_PX] from -1 to 1.

        Some are turned by any angle, stretched and bent, so that a field is hard to learn by heart. That softens
        them a little, so the others keep their pixels.
        """
        rows = torch.multinomial(self.weights, count, replacement=True)
        crops = self.crops[rows].permute(0, 3, 1, 2).float()
        places = self._places(count) * (2 / CROP_PX)
        levels = functional.grid_sample(crops, places, "bicubic", "reflection", align_corners=False)
        return levels.round().clamp(0, 255) / HALF_RANGE - 1

    def _places(self, count: int) -> Tensor:
        """[count, TILE_PX, TILE_PX, 2]: where each pixel lies, from its crop's center."""
        device = self.crops.device
        warp, turn, mirror = torch.rand(3, count, 1, 1, device=device)
        warped = warp < WARPED_SHARE
        angle = torch.where(warped, 4 * turn, (4 * turn).floor()) * (math.pi / 2)
        cos, sin = angle.cos(), angle.sin()
        stretch = (STRETCH_SD * warped * torch.randn(2, count, 1, 1, device=device)).exp()
        steps = torch.arange(TILE_PX, device=device) - (TILE_PX - 1) / 2
        across = steps * stretch[0] * (1 - 2 * (mirror < 0.5))
        down = steps[:, None] * stretch[1]
        room = (CROP_PX - TILE_PX * (cos.abs() + sin.abs())) / 2
        shift = (room * (2 * torch.rand(2, count, 1, 1, device=device) - 1)).round()
        knots = BEND_PX * warped * torch.randn(2, count, BEND_KNOTS, BEND_KNOTS, device=device)
        bend = _smoothly_enlarged(knots, steps / TILE_PX + 0.5)
        turned = torch.stack([cos * across - sin * down, sin * across + cos * down])
        return (turned + shift + bend).permute(1, 2, 3, 0)


def _smoothly_enlarged(knots: Tensor, shares: Tensor) -> Tensor:
    distances = shares[:, None] * (BEND_KNOTS - 1) - torch.arange(BEND_KNOTS, device=knots.device)
    weights = (-2 * distances.square()).softmax(dim=1)
    return weights @ knots @ weights.T
