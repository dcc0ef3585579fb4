"""The residual block of both networks. Maps are [n, channels, h, w], stored channels-last."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from vbiopsy.learn.steady import SteadyLayers

_steady: ContextVar[SteadyLayers | None] = ContextVar("steady layers", default=None)


@contextmanager
def steady_weights() -> Iterator[None]:
    """A CPU then draws sooner, but by steps that torch cannot trace. No weights may change meanwhile."""
    token = _steady.set(SteadyLayers())
    try:
        yield
    finally:
        _steady.reset(token)


class Conv3x3(nn.Conv2d):
    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__(inputs, outputs, 3, padding=1, bias=bias)

    def forward(self, input: Tensor) -> Tensor:
        steady = None if torch.compiler.is_compiling() else _steady.get()
        return super().forward(input) if steady is None else steady.convolve(self, input)


class Block(nn.Module):
    """Two convolutions, between which a summary of the style scales and shifts each channel."""

    def __init__(self, width: int, summary_dim: int) -> None:
        super().__init__()
        self.first = Conv3x3(width, width, bias=False)
        self.second = Conv3x3(width, width, bias=False)
        self.modulation = nn.Linear(summary_dim, 2 * width)
        nn.init.normal_(self.second.weight, std=0.1 / (9 * width) ** 0.5)

    def forward(self, x: Tensor, summary: Tensor) -> Tensor:
        scale, shift = self.modulation(summary).to(x.dtype)[:, :, None, None].chunk(2, dim=1)
        hidden = self.first(normalized(x))
        return x + self.second(functional.silu(torch.addcmul(shift, hidden, 1 + scale)))


def normalized(x: Tensor) -> Tensor:
    """Each pixel's channels, with mean 0 and variance 1."""
    with torch.autocast(x.device.type, enabled=False):
        return functional.layer_norm(x.permute(0, 2, 3, 1), x.shape[1:2]).permute(0, 3, 1, 2)


def summarizer(style_dim: int, summary_dim: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(style_dim, 2 * summary_dim),
        nn.SiLU(),
        nn.Linear(2 * summary_dim, summary_dim),
        nn.LayerNorm(summary_dim, elementwise_affine=False),
    )


def unfold_pixels(x: Tensor) -> Tensor:
    """Four times the channels -> twice the side. Unlike `pixel_shuffle`, it moves whole pixels, which is faster."""
    count, channels, height, width = x.shape
    cells = x.permute(0, 2, 3, 1).reshape(count, height, width, 2, 2, channels // 4).transpose(2, 3)
    return cells.reshape(count, 2 * height, 2 * width, channels // 4).permute(0, 3, 1, 2)


def fold_pixels(x: Tensor) -> Tensor:
    """The inverse of `unfold_pixels`."""
    count, channels, height, width = x.shape
    cells = x.permute(0, 2, 3, 1).reshape(count, height // 2, 2, width // 2, 2, channels).transpose(2, 3)
    return cells.reshape(count, height // 2, width // 2, 4 * channels).permute(0, 3, 1, 2)
