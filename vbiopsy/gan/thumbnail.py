"""A tile's large structures, such as an edge or a lumen, decided at 8×8 px before the tile is drawn.

A feature loss hardly teaches a generator's coarse layers, since any change to them moves every nucleus. So a small flow
model learns the thumbnails of real tiles, and the generator learns to follow a thumbnail.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from vbiopsy.gan.layers import central
from vbiopsy.gan.layout import MARGIN_PX
from vbiopsy.learn.constants import constant

SIDE_PX = 8
AXES = ((1.45, 1.45, 1.45), (7.0, 0.0, -7.0), (4.1, -8.2, 4.1))
"""Brightness, eosin against hematoxylin, and green; scaled so that H&E varies by about 1 along each."""
MAPS = len(AXES)
WIDTH, SUMMARY_DIM, HINT_MAPS = 48, 192, 2
DILATIONS = (1, 2, 1)
FLOW_STEPS = 16


def thumbnails_of(images: Tensor, side_px: int = SIDE_PX) -> Tensor:
    """[n, 3, h, w] in [-1, 1] -> [n, 3, side, side], less each tile's mean color, which is the styles' to set."""
    blocks = functional.adaptive_avg_pool2d(images, side_px)
    return centered((blocks[:, None] * constant(AXES, images)[:, :, None, None]).sum(2))


def centered(maps: Tensor) -> Tensor:
    return maps - maps.mean((2, 3), keepdim=True)


def enlarge(thumbnails: Tensor, canvas_px: int, side_px: int) -> Tensor:
    """The central `side_px` of the thumbnails spread over a canvas, and continued beyond it."""
    canvas = functional.interpolate(thumbnails, canvas_px, mode="bilinear")
    return central(functional.pad(canvas, (MARGIN_PX,) * 4, mode="replicate"), side_px)


class ThumbnailFlow(nn.Module):
    """Carries noise to a thumbnail that suits the features `z` (rectified flow; Liu et al., 2023)."""

    def __init__(self, feature_dim: int) -> None:
        super().__init__()
        self.summary = nn.Linear(feature_dim, SUMMARY_DIM)
        self.hints = nn.Linear(SUMMARY_DIM, HINT_MAPS * SIDE_PX**2)
        self.modulation = nn.Linear(SUMMARY_DIM + 1, len(DILATIONS) * 2 * WIDTH)
        self.first = nn.Conv2d(MAPS + HINT_MAPS, WIDTH, 3, padding=1)
        self.blocks = nn.ModuleList(nn.Conv2d(WIDTH, WIDTH, 3, padding=gap, dilation=gap) for gap in DILATIONS)
        self.last = nn.Conv2d(WIDTH, MAPS, 3, padding=1)

    def forward(self, z: Tensor, noise: Tensor) -> Tensor:
        for step in range(FLOW_STEPS):
            noise = noise + self.velocity(z, noise, z.new_full((len(z),), step / FLOW_STEPS)) / FLOW_STEPS
        return noise

    def loss(self, z: Tensor, noise: Tensor, real: Tensor, times: Tensor) -> Tensor:
        between = torch.lerp(noise, real, times[:, None, None, None])
        return functional.mse_loss(self.velocity(z, between, times).float(), real - noise)

    def velocity(self, z: Tensor, maps: Tensor, times: Tensor) -> Tensor:
        summary = functional.silu(self.summary(z))
        modulation = self.modulation(torch.cat([summary, 4 * times[:, None]], 1)).view(len(z), -1, 2, WIDTH, 1, 1)
        x = self.first(torch.cat([maps, self.hints(summary).view(len(z), HINT_MAPS, SIDE_PX, SIDE_PX)], 1))
        for block, pair in zip(self.blocks, modulation.unbind(1), strict=True):
            x = x + block(functional.silu(x * (1 + pair[:, 0]) + pair[:, 1]))
        return self.last(functional.silu(x))
