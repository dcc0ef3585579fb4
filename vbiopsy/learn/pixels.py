"""Tiles are uint8 [n, h, w, 3]. The images that networks take and give are [n, 3, h, w], from -1 to 1."""

import numpy as np
import torch
from torch import Tensor

HALF_RANGE = 127.5


def as_images(tiles: np.ndarray, device: torch.device, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.tensor(np.ascontiguousarray(tiles), device=device).permute(0, 3, 1, 2).to(dtype) / HALF_RANGE - 1


def to_uint8(images: Tensor) -> np.ndarray:
    """Truncating, as the published generator's code does."""
    return _as_tiles(levels_of(images.detach().float()))


def to_nearest_uint8(images: Tensor) -> np.ndarray:
    """Rounding, so that a real tile which was not changed comes back as it was."""
    return _as_tiles(levels_of(images.detach().float()).round())


def levels_of(images: Tensor) -> Tensor:
    return ((images + 1) * HALF_RANGE).clamp(0, 255)


def _as_tiles(levels: Tensor) -> np.ndarray:
    return levels.to(torch.uint8).permute(0, 2, 3, 1).contiguous().cpu().numpy()
