"""An encoder with the frozen StyleGAN2 that it feeds."""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from vbiopsy.apps.generator.comparison.encoders import Backbone, Encoder4Editing, SingleLayerEncoder
from vbiopsy.apps.generator.comparison.settings import Method
from vbiopsy.core.device import full_precision
from vbiopsy.core.errors import InputError
from vbiopsy.gan.generator import Generator
from vbiopsy.learn.pixels import as_images, to_uint8

STYLES_SAMPLED = 4096
BATCH_PIXELS = 2**17


class Comparator(nn.Module):
    """Tiles [n, 3, h, w] in [-1, 1] to their reconstructions. Unlike HistoXGAN, it sees the tile, not its features."""

    style_mean: Tensor
    style_spread: Tensor

    def __init__(self, method: Method, generator: Generator, backbone: nn.Module) -> None:
        super().__init__()
        if generator.architecture.layout_maps or generator.architecture.standardize:
            raise InputError("this generator draws from features; train an ordinary one, with the stylegan recipe")
        self.generator = copy.deepcopy(generator).requires_grad_(False).cpu()
        styles = self.generator.styles(torch.randn(STYLES_SAMPLED, generator.feature_dim))
        self.register_buffer("style_mean", styles[:, 0].mean(0))
        self.register_buffer("style_spread", styles[:, 0].var(0).mean().sqrt())
        kind = SingleLayerEncoder if method == "single-layer" else Encoder4Editing
        self.encoder = kind(Backbone(copy.deepcopy(backbone), generator.resolution), *styles.shape[1:])

    def forward(self, images: Tensor) -> Tensor:
        return self.draw(self.encoder(images))

    def draw(self, styles: Tensor) -> Tensor:
        """From standardized styles, with the generator's stored noise."""
        with torch.autocast(styles.device.type, enabled=False):
            unused = styles.new_zeros(len(styles), self.generator.feature_dim)
            return self.generator.synthesize(unused, self.style_mean + self.style_spread * styles)

    def native_styles(self, noise: Tensor) -> Tensor:
        """[n, style_dim], standardized: what the generator's own mapping makes of Gaussian noise."""
        return (self.generator.styles(noise)[:, 0] - self.style_mean) / self.style_spread

    @torch.no_grad()
    def redraw(self, tiles: np.ndarray) -> np.ndarray:
        """uint8 [n, h, w, 3] to the same."""
        tiles = np.array(tiles)
        side_px = self.generator.resolution
        if tiles.dtype != np.uint8 or tiles.shape[1:] != (side_px, side_px, 3):
            raise InputError(f"tiles must be uint8 [n, {side_px}, {side_px}, 3], got {tiles.dtype} {list(tiles.shape)}")
        size = max(1, BATCH_PIXELS // side_px**2)
        for start in range(0, len(tiles), size):
            rows = slice(start, start + size)
            with full_precision():
                tiles[rows] = to_uint8(self(as_images(tiles[rows], self.style_mean.device)))
        return tiles
