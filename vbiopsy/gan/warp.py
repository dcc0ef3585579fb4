"""Affine warps of square tiles that can be differentiated any number of times. Beyond its edges a tile is mirrored.

A matrix [n, 3, 3] takes a position (x, y, 1) of the result to its source, in half sides from the tile's center.
"""

from typing import Any

import pywt
import torch
from torch import Tensor
from torch.nn import functional

TAPS = pywt.Wavelet("sym6").dec_lo
"""An orthogonal low-pass filter: halving with it undoes doubling with it."""
REACH_PX = len(TAPS) // 2 - 1
"""How far the filter reads beyond the doubled tile."""
LAG_PX = sum(place * tap for place, tap in enumerate(TAPS)) / sum(TAPS) - (len(TAPS) - 1) / 2
"""The filter is not quite symmetric, so the doubled tile's center is off by this much."""


def move_pixels(images: Tensor, matrices: Tensor) -> Tensor:
    """Exact, for warps that take pixels to pixels."""
    return _Sample.apply(images, _grid(matrices, images.shape[-1], 0), "nearest")


def warp(images: Tensor, matrices: Tensor) -> Tensor:
    """Resampled at twice the size, since bilinear sampling of the tile itself would blur it."""
    taps, side_px, rim_px = images.new_tensor(TAPS), 2 * images.shape[-1], (REACH_PX + 1) // 2
    across, down = taps.view(1, 1, 1, -1), taps.view(1, 1, -1, 1)
    planes = functional.pad(images, (rim_px,) * 4, mode="replicate").flatten(0, 1)[:, None]
    planes = functional.conv_transpose2d(planes, across, stride=(1, 2), padding=(0, REACH_PX + 2 * rim_px))
    planes = functional.conv_transpose2d(planes, down, stride=(2, 1), padding=(REACH_PX + 2 * rim_px, 0))
    doubled = planes.reshape(len(images), -1, side_px, side_px)
    lag = (1 - matrices[:, None, None, :2, :2].sum(-1)) * (2 * LAG_PX / side_px)
    planes = _Sample.apply(doubled, _grid(matrices, side_px, REACH_PX) + lag, "bilinear").flatten(0, 1)[:, None]
    planes = functional.conv2d(functional.conv2d(planes, across, stride=(1, 2)), down, stride=(2, 1))
    return planes.reshape(images.shape)


def _grid(matrices: Tensor, side_px: int, margin_px: int) -> Tensor:
    canvas_px = side_px + 2 * margin_px
    widened = matrices[:, :2] * matrices.new_tensor([canvas_px / side_px, canvas_px / side_px, 1])
    return functional.affine_grid(widened, [len(matrices), 1, canvas_px, canvas_px], align_corners=False)


def _sample(images: Tensor, grid: Tensor, mode: str) -> Tensor:
    return functional.grid_sample(images, grid, mode, padding_mode="reflection", align_corners=False)


class _Sample(torch.autograd.Function):
    """`grid_sample` lacks the second derivative that R1 needs. It is linear, so its gradient's gradient is itself."""

    @staticmethod
    def forward(ctx: Any, images: Tensor, grid: Tensor, mode: str) -> Tensor:
        ctx.sampling = grid, mode, images.shape
        return _sample(images, grid, mode)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Scatter.apply(gradient, *ctx.sampling), None, None


class _Scatter(torch.autograd.Function):
    """The transpose of `_Sample`."""

    @staticmethod
    def forward(ctx: Any, samples: Tensor, grid: Tensor, mode: str, shape: torch.Size) -> Tensor:
        ctx.sampling = grid, mode
        with torch.enable_grad():
            images = samples.new_zeros(shape, requires_grad=True)
            return torch.autograd.grad(_sample(images, grid, mode), images, samples)[0]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return _Sample.apply(gradient, *ctx.sampling), None, None, None
