"""StyleGAN2's residual discriminator: [n, 3, h, w] -> one logit a tile. It never sees features."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from vbiopsy.gan.architecture import Architecture
from vbiopsy.gan.layers import EPSILON, GAIN, Dense, activate, blur

GROUP = 4


class Conv(nn.Module):
    """A convolution with an equalized learning rate."""

    def __init__(self, inputs: int, outputs: int, kernel: int, *, bias: bool = True) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, inputs, kernel, kernel))
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None

    def forward(self, x: Tensor, padding: int = 0, stride: int = 1) -> Tensor:
        return functional.conv2d(x, self.weight / math.sqrt(self.weight[0].numel()), self.bias, stride, padding)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, clamp: float | None) -> None:
        super().__init__()
        self.clamp = clamp
        self.conv0, self.conv1 = Conv(inputs, inputs, 3), Conv(inputs, outputs, 3)
        self.skip = Conv(inputs, outputs, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        y = activate(self.conv0(x, padding=1), self.clamp)
        y = activate(self.conv1(blur(y, padding=2), stride=2), self.clamp)
        return (self.skip(blur(x, padding=1, stride=2)) + y) / GAIN


class Discriminator(nn.Module):
    """It has the widths of the generator that it judges."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        widths, self.clamp = architecture.channels[::-1], architecture.clamp
        self.from_rgb = Conv(3, widths[0], 1)
        self.blocks = nn.Sequential(*(Block(before, after, self.clamp) for before, after in pairwise(widths)))
        self.conv = Conv(widths[-1] + 1, widths[-1], 3)
        self.fc, self.out = Dense(widths[-1] * 16, widths[-1]), Dense(widths[-1], 1)

    def forward(self, images: Tensor) -> Tensor:
        x = self.blocks(activate(self.from_rgb(images), self.clamp))
        x = activate(self.conv(_with_deviation(x), padding=1), self.clamp)
        return self.out(activate(self.fc(x.flatten(1))))[:, 0].float()


def _with_deviation(x: Tensor) -> Tensor:
    """Add a channel that tells how much the tiles of a group differ, which exposes a generator that repeats itself."""
    group = max(size for size in range(1, GROUP + 1) if len(x) % size == 0)
    deviation = (x.float().unflatten(0, (group, -1)).var(0, correction=0) + EPSILON).sqrt().mean((1, 2, 3))
    return torch.cat([x, deviation.repeat(group).to(x.dtype)[:, None, None, None].expand(-1, 1, *x.shape[2:])], 1)
