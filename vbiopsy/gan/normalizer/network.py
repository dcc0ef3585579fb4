"""The network that restains a tile, and its stored form."""

from pathlib import Path

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from vbiopsy.core.device import full_precision
from vbiopsy.core.errors import InputError
from vbiopsy.core.files import own_folder
from vbiopsy.core.settings import Document
from vbiopsy.gan.layers import SLOPE, at_zero
from vbiopsy.gan.normalizer.colors import PALETTE_WIDTH, Densities, Palette
from vbiopsy.gan.normalizer.settings import MAX_BLOCKS, MAX_WIDTH
from vbiopsy.learn.pixels import as_images, to_nearest_uint8
from vbiopsy.learn.weights import with_stored_weights, write_tensors

FOLDER = "normalizer"
SHAPE_FILE = "normalizer.json"
WEIGHTS_FILE = "normalizer.safetensors"
DETAIL_GAIN = 0.25
"""It lets the plain change of colors be learned first."""
BATCH_PIXELS = 2**19


class NormalizerShape(Document):
    FORMAT = "vbiopsy stain normalizer"

    width: int = Field(ge=1, le=MAX_WIDTH)
    blocks: int = Field(ge=1, le=MAX_BLOCKS)


class StainNormalizer(nn.Module):
    """[n, 3, h, w] in [-1, 1], of any size, to the same. It adds a correction to the tile, which starts at zero.

    The tile's palette tells which stain it has. Beyond that, a pixel's correction depends only on the pixels within
    `blocks` of it, so the network can recolor and sharpen, but has no means to draw or move a structure.
    """

    def __init__(self, shape: NormalizerShape) -> None:
        super().__init__()
        self.shape, width = shape, shape.width
        self.densities, self.palette = Densities(), Palette()
        self.recolor = at_zero(nn.Linear(PALETTE_WIDTH, 3 * 4))
        self.widen = nn.Conv2d(3, width, 1)
        self.convs = nn.ModuleList(nn.Conv2d(width, width, 3) for _ in range(shape.blocks))
        self.shifts = nn.Linear(PALETTE_WIDTH, shape.blocks * width)
        self.detail = at_zero(nn.Conv2d(width, 3, 1))

    def forward(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):  # bfloat16 holds too few levels of color.
            pixels = images.to(self.detail.weight.dtype).permute(0, 2, 3, 1)
            restained = self.densities.add(pixels, self._correction(pixels)).permute(0, 3, 1, 2)
        # The losses have to see a color that is pushed out of range, or nothing would bring it back.
        return restained if self.training else restained.clamp(-1, 1)

    def _correction(self, pixels: Tensor) -> Tensor:
        densities = self.densities(pixels)
        stain = self.palette(pixels, densities)
        matrix = self.recolor(stain).view(-1, 4, 3)
        linear = torch.baddbmm(matrix[:, 3:], densities.flatten(1, 2), matrix[:, :3]).view(pixels.shape)
        padded = functional.pad(densities.permute(0, 3, 1, 2), (self.shape.blocks,) * 4, "replicate")
        x = self.widen(padded.contiguous(memory_format=torch.channels_last))
        for conv, shift in zip(self.convs, self.shifts(stain).split(self.shape.width, 1), strict=True):
            x = x[:, :, 1:-1, 1:-1] + functional.leaky_relu(conv(x) + shift[:, :, None, None], SLOPE)
        return linear + DETAIL_GAIN * self.detail(x).permute(0, 2, 3, 1)

    @torch.no_grad()
    def normalize(self, tiles: np.ndarray) -> np.ndarray:
        """uint8 [n, h, w, 3] to the same."""
        tiles = np.asarray(tiles)
        if tiles.dtype != np.uint8 or tiles.ndim != 4 or tiles.shape[3] != 3 or 0 in tiles.shape[1:]:
            raise InputError(f"tiles must be uint8 [n, h, w, 3], got {tiles.dtype} {list(tiles.shape)}")
        normalized, size = np.empty_like(tiles), max(1, BATCH_PIXELS // (tiles.shape[1] * tiles.shape[2]))
        for start in range(0, len(tiles), size):
            with full_precision():
                images = self(as_images(tiles[start : start + size], self.detail.weight.device))
            normalized[start : start + size] = to_nearest_uint8(images)
        return normalized


def save_normalizer(normalizer: StainNormalizer, folder: Path) -> None:
    write_tensors(normalizer.state_dict(), folder / WEIGHTS_FILE)
    normalizer.shape.write(folder / SHAPE_FILE)


def load_normalizer(folder: str | Path) -> StainNormalizer:
    """The normalizer in `folder`, or in the results of `vbiopsy train normalizer` there; frozen and on the CPU."""
    folder = own_folder(folder, FOLDER, SHAPE_FILE, "train normalizer")
    with torch.device("meta"):
        normalizer = StainNormalizer(NormalizerShape.read(folder / SHAPE_FILE))
    return with_stored_weights(normalizer, folder / WEIGHTS_FILE).eval()
