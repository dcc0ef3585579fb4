"""StyleGAN2's layers. Maps are [n, channels, h, w].

Every map is a central square of its layer's canvas, given by its `inset`: the pixels left out on each side. A
negative inset reaches beyond the canvas. A layer reads zeros wherever its input ends.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

GAIN = math.sqrt(2)
SLOPE = 0.2
EPSILON = 1e-8
TAPS = (0.125, 0.375, 0.375, 0.125)


def activate(x: Tensor, clamp: float | None = None) -> Tensor:
    return clip(functional.leaky_relu(x, SLOPE) * GAIN, clamp)


def clip(x: Tensor, clamp: float | None) -> Tensor:
    return x if clamp is None else functional.hardtanh(x, -clamp, clamp)


def lowpass(x: Tensor, gain: float = 1.0) -> Tensor:
    """The 4×4 resampling filter, once for each channel of `x`."""
    taps = x.new_tensor(TAPS)
    return (gain * torch.outer(taps, taps)).expand(x.shape[1], 1, 4, 4)


def blur(x: Tensor, padding: int, stride: int = 1, gain: float = 1.0) -> Tensor:
    return functional.conv2d(x, lowpass(x, gain), padding=padding, stride=stride, groups=x.shape[1])


def upsample(image: Tensor, side_px: int) -> Tensor:
    """The central `side_px` of the image at twice the size."""
    trim = image.shape[-1] + 1 - side_px // 2
    return functional.conv_transpose2d(image, lowpass(image, 4), stride=2, padding=trim, groups=image.shape[1])


def central(x: Tensor, side_px: int) -> Tensor:
    start = (x.shape[-1] - side_px) // 2
    return x[..., start : start + side_px, start : start + side_px]


class Dense(nn.Module):
    """A linear layer with an equalized learning rate."""

    def __init__(self, inputs: int, outputs: int, rate: float = 1.0, bias: float = 0.0) -> None:
        super().__init__()
        self.rate = rate
        self.weight = nn.Parameter(torch.randn(outputs, inputs) / rate)
        self.bias = nn.Parameter(torch.full((outputs,), bias))

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x * (self.rate / math.sqrt(x.shape[-1])), self.weight, self.bias * self.rate)


class StyledConv(nn.Module):
    """Modulate, convolve (doubling the size if `up`), demodulate, add noise and bias, activate."""

    def __init__(
        self, inputs: int, outputs: int, style_dim: int, *, up: bool, clamp: float | None, layout_maps: int
    ) -> None:
        super().__init__()
        self.up, self.clamp = up, clamp
        self.affine = Dense(style_dim, inputs, bias=1.0)
        self.weight = nn.Parameter(torch.randn(outputs, inputs, 3, 3))
        self.bias = nn.Parameter(torch.zeros(outputs))
        strength = torch.randn(layout_maps, outputs) * 0.1 if layout_maps else torch.zeros(1, 1)
        self.noise_strength = nn.Parameter(strength)

    def forward(self, x: Tensor, style: Tensor, noise: Tensor) -> Tensor:
        """`noise` is [n or 1, side, side, maps], and sets the side of the result."""
        side_px = noise.shape[1]
        scale = self.affine(style)
        # Unit-sized scales and filters keep 16-bit sums in range; demodulation cancels both factors.
        peak = scale.detach().abs().amax(1, keepdim=True).clamp_min(EPSILON)
        fan = math.sqrt(self.weight[0].numel())
        demodulation = (scale.square() @ self.weight.square().sum((2, 3)).T + EPSILON).rsqrt() * (peak * fan * GAIN)
        x = self._convolve(x * (scale / peak).to(x.dtype)[:, :, None, None], (self.weight / fan).to(x.dtype), side_px)
        strength = self.noise_strength.T.expand(len(self.bias), -1)
        offset = functional.linear(noise.to(x.dtype), (strength * GAIN).to(x.dtype), (self.bias * GAIN).to(x.dtype))
        x = (x * demodulation.to(x.dtype)[:, :, None, None]).add_(offset.permute(0, 3, 1, 2))
        return clip(functional.leaky_relu_(x, SLOPE), self.clamp)

    def _convolve(self, x: Tensor, weight: Tensor, side_px: int) -> Tensor:
        if not self.up:
            return functional.conv2d(x, weight, padding=(side_px + 2 - x.shape[-1]) // 2)
        spare = x.shape[-1] - 1 - side_px // 2
        x = functional.conv_transpose2d(x, weight.transpose(0, 1), stride=2, padding=max(spare, 0))
        return blur(x, padding=max(-spare, 0), gain=4)


class ToRGB(nn.Module):
    def __init__(self, inputs: int, style_dim: int, clamp: float | None) -> None:
        super().__init__()
        self.clamp = clamp
        self.affine = Dense(style_dim, inputs, bias=1.0)
        self.weight = nn.Parameter(torch.randn(3, inputs))
        self.bias = nn.Parameter(torch.zeros(3))

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        weight = self.affine(style)[:, :, None] * (self.weight.T / math.sqrt(x.shape[1]))
        pixels = x.permute(0, 2, 3, 1).flatten(1, 2) @ weight.to(x.dtype)
        return clip(pixels.to(style.dtype) + self.bias, self.clamp).unflatten(1, x.shape[2:]).permute(0, 3, 1, 2)
