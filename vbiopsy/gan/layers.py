"""StyleGAN2's layers. Maps are [n, channels, h, w].

Every map is a square centered on its layer's canvas, and may be smaller or larger than that. A layer reads zeros
wherever its input ends.
"""

import math
from collections.abc import Iterator
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from vbiopsy.core.device import in_float32_on_cpu

GAIN = math.sqrt(2)
SLOPE = 0.2
EPSILON = 1e-8
BAND_BYTES = 2**23
WINOGRAD_PX, WINOGRAD_CHANNELS = 64, 128
"""Each tile has filters of its own, and transforming them pays only on maps this large."""
TAPS = (0.125, 0.375, 0.375, 0.125)


def activate(x: Tensor, clamp: float | None = None) -> Tensor:
    return clip(functional.leaky_relu(x, SLOPE) * GAIN, clamp)


def clip(x: Tensor, clamp: float | None) -> Tensor:
    return x if clamp is None else functional.hardtanh(x, -clamp, clamp)


def lowpass(x: Tensor, gain: float = 1.0) -> Tensor:
    """The 4×4 resampling filter, once for each channel of `x`."""
    taps = x.new_tensor(TAPS)
    return (gain * torch.outer(taps, taps)).expand(x.shape[1], 1, 4, 4)


def blur(x: Tensor, padding: int, stride: int = 1) -> Tensor:
    return functional.conv2d(x, lowpass(x), padding=padding, stride=stride, groups=x.shape[1])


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
        self,
        inputs: int,
        outputs: int,
        style_dim: int,
        *,
        up: bool,
        clamp: float | None,
        layout_maps: int,
        guide_maps: int = 0,
    ) -> None:
        super().__init__()
        self.up, self.clamp = up, clamp
        self.affine = Dense(style_dim, inputs, bias=1.0)
        self.weight = nn.Parameter(torch.randn(outputs, inputs, 3, 3))
        self.bias = nn.Parameter(torch.zeros(outputs))
        strength = torch.randn(layout_maps, outputs) * 0.1 if layout_maps else torch.zeros(1, 1)
        self.noise_strength = nn.Parameter(strength)
        self.guide_strength = nn.Parameter(torch.randn(guide_maps, outputs) * 0.1) if guide_maps else None
        self.arrange()

    def forward(self, x: Tensor, style: Tensor, noise: Tensor, guide: Tensor | None = None) -> Tensor:
        """`noise` is [n or 1, side, side, maps], and sets the side of the result. `guide` is more such maps."""
        side_px, scale, strength = noise.shape[1], self.affine(style), cast(Tensor, self.noise_strength)
        if guide is not None and self.guide_strength is not None:
            noise, strength = torch.cat([noise, guide], 3), torch.cat([strength, self.guide_strength])
        spare_px = x.shape[-1] - 1 - side_px // 2 if self.up else (x.shape[-1] - side_px) // 2 - 1
        noise = (noise.to(x.dtype) @ (strength * GAIN).to(x.dtype)).permute(0, 3, 1, 2)
        bias = (self.bias * GAIN).to(x.dtype)
        energy = self._filters().square().sum((2, 3))
        demodulation = (scale.square() @ (energy if self.up else energy.T) + EPSILON).rsqrt() * GAIN
        differentiated = any(term.requires_grad for term in (x, demodulation, noise, bias))
        if len(x) == 1 and x.is_cpu and not differentiated and side_px**2 > 4 * len(bias):
            factors = scale.T * demodulation if self.up else demodulation.T * scale
            return self._in_bands(x, (self._filters() * factors[:, :, None, None]).to(x.dtype), noise, bias, spare_px)

        # Scaling the maps lets one convolution serve the batch, and the style's gradient needs none to the filters.
        shrink = (scale.detach().abs().amax(1, keepdim=True) + EPSILON) * math.sqrt(self.weight[0].numel())
        x = x * (scale / shrink).to(x.dtype)[:, :, None, None]  # Shrinking keeps 16-bit sums in range.
        x = self._convolve(x, self._filters().to(x.dtype), None, spare_px)
        x = x * (demodulation * shrink).to(x.dtype)[:, :, None, None]
        return clip(functional.leaky_relu_(x.add_(noise).add_(bias[:, None, None]), SLOPE), self.clamp)

    def arrange(self) -> None:
        """Lay the filters out in memory as the convolution wants them, which saves it a copy at each call."""
        filters = self._filters().detach().contiguous(memory_format=torch.channels_last)
        self.weight.data = filters.transpose(0, int(self.up))

    def _filters(self) -> Tensor:
        """A transposed convolution takes its input channels first."""
        return self.weight.transpose(0, int(self.up))

    def _in_bands(self, x: Tensor, filters: Tensor, noise: Tensor, bias: Tensor, spare_px: int) -> Tensor:
        """For one large tile, whose style is in the filters: each band of rows is finished while in the cache."""
        side_px, limit = noise.shape[-1], self.clamp or math.inf
        result = x.new_empty(1, side_px, side_px, len(bias)).permute(0, 3, 1, 2)
        for rows, band in self._bands(x, filters, bias, spare_px, result):
            functional.leaky_relu_(band.add_(noise[:, :, rows]), SLOPE)
            torch.clamp(band, -limit, limit, out=result[:, :, rows])
        return result

    def _bands(
        self, x: Tensor, filters: Tensor, bias: Tensor, spare_px: int, result: Tensor
    ) -> Iterator[tuple[slice, Tensor]]:
        """Each band's rows and its convolution, which may already lie in the `result`."""
        side_px, stride = result.shape[-1], 1 + self.up
        suits_winograd = not self.up and side_px == x.shape[-1] and side_px % WINOGRAD_PX == 0
        if suits_winograd and len(bias) >= WINOGRAD_CHANNELS and in_float32_on_cpu(x):
            from vbiopsy.learn.winograd import PlaneConv  # loads numba

            for rows in PlaneConv(filters).in_strips(x, result):
                yield rows, result[:, :, rows].add_(bias[:, None, None])
            return
        height = 2 * math.ceil(side_px / math.ceil(result.nbytes / BAND_BYTES) / 2)
        for top in range(0, side_px, height):
            first, end = max(top // stride - 1, 0), (top + height) // stride + spare_px + 2
            band = self._convolve(x[:, :, first:end], filters, bias, spare_px)[:, :, top - first * stride :]
            yield slice(top, top + height), band[:, :, :height]

    def _convolve(self, x: Tensor, filters: Tensor, bias: Tensor | None, spare_px: int) -> Tensor:
        """`spare_px` is cut from each side of the result; where negative, it is padding."""
        if not self.up:
            return functional.conv2d(x, filters, bias, padding=-spare_px)
        x = functional.conv_transpose2d(x, filters, stride=2, padding=max(spare_px, 0))
        return functional.conv2d(x, lowpass(x, 4), bias, padding=max(-spare_px, 0), groups=x.shape[1])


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


def at_zero(layer: nn.Linear | nn.Conv2d) -> nn.Linear | nn.Conv2d:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
