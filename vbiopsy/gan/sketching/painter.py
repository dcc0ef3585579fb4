"""The painter: from a sketch to the tile at four times its side, with nuclei, fibers and stain."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from vbiopsy.gan import thumbnail
from vbiopsy.gan.sketching.blocks import Block, Conv3x3, summarizer, unfold_pixels
from vbiopsy.gan.sketching.sketcher import REDUCTION, colors_of

GRAIN_MAPS = 13
"""Noise beside the sketch's three maps, from which the painter makes up what the sketch leaves open."""
COARSE_BLOCKS = 3


class Painter(nn.Module):
    """`widths` are those at the sketch's side and at twice that. It takes sketches of any size."""

    def __init__(self, style_dim: int, widths: Sequence[int]) -> None:
        super().__init__()
        coarse, fine = widths
        summary_dim = 2 * coarse
        self.summary = nn.Sequential(summarizer(style_dim, summary_dim), nn.SiLU())
        self.first = nn.Conv2d(thumbnail.MAPS + GRAIN_MAPS, coarse, 3, padding=1)
        self.coarse = nn.ModuleList(Block(coarse, summary_dim) for _ in range(COARSE_BLOCKS))
        self.widen = Conv3x3(coarse, 4 * fine)
        self.fine = Block(fine, summary_dim)
        self.last = nn.Conv2d(fine, 4 * 3, 3, padding=1)
        self.tint = Tint(summary_dim)
        self.mean_color = nn.Linear(style_dim, 3)
        with torch.no_grad():
            self.mean_color.weight.zero_()
            self.first.weight[:, thumbnail.MAPS :] *= 0.3
            self.first.weight[:, : thumbnail.MAPS] *= 3
            # The four pixels of a cell start alike, or the first tiles would be checkered (Aitken et al., 2017).
            for layer, gain in (self.widen, 1.0), (self.last, 0.1):
                for weights in layer.parameters():
                    weights.copy_(gain * torch.cat([weights[: len(weights) // 4]] * 4))

    def forward(self, sketches: Tensor, grain: Tensor, styles: Tensor) -> Tensor:
        """`styles` is [n, 2, style_dim]: that of the shapes, and that of the fine texture and the stain."""
        shapes, texture = self.summary(styles).unbind(1)
        x = self.first(torch.cat([sketches, grain], dim=1).contiguous(memory_format=torch.channels_last))
        for block in self.coarse:
            x = block(x, shapes)
        x = self.fine(unfold_pixels(self.widen(x)), texture)
        blurred = functional.interpolate(colors_of(sketches), scale_factor=REDUCTION, mode="bilinear")
        with torch.autocast(styles.device.type, enabled=False):
            mean_color = self.mean_color(styles[:, 1])
        return self.tint(blurred + unfold_pixels(self.last(x)), texture, mean_color)


class Tint(nn.Module):
    """Adds the tile's mean color, after a change of contrast in each channel."""

    def __init__(self, summary_dim: int) -> None:
        super().__init__()
        self.adjustment = nn.Linear(summary_dim, 2 * 3)
        for weights in self.adjustment.parameters():
            nn.init.zeros_(weights)

    def forward(self, image: Tensor, summary: Tensor, mean_color: Tensor) -> Tensor:
        gain, shift = (0.1 * self.adjustment(summary).to(image.dtype))[:, :, None, None].chunk(2, dim=1)
        return image * (1 + gain) + (shift + mean_color[:, :, None, None])
