"""3×3 convolutions with a quarter of the multiplications, for frozen networks on a CPU (Lavin and Gray, 2016).

Each cell of 4×4 output pixels is a product of polynomials. The 6×6 pixels around it and the filters are both evaluated
at the points 0, ±A, ±B and infinity along each axis, multiplied there, and interpolated back.
"""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vbiopsy.core.kernel import kernel, subroutine

CELL_PX = 4
_A, _B = np.float32(5 / 8), np.float32(3 / 2)
"""The usual points 1 and 2 round four times as much."""
_AA, _BB = _A * _A, _B * _B
_LEAST_CHANNELS, _LEAST_CELLS = 32, 8
"""With fewer, moving the values takes longer than the multiplications that are saved."""
_CACHED_VALUES = 2**14
"""Cells times channels at once: what is made from more would fall out of the processor's cache."""


def use_winograd(network: nn.Module) -> None:
    """Replace those of its layers that gain by it. They keep their weights."""
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if type(layer) is nn.Conv2d and _gains(layer):
                setattr(parent, name, _FrozenConv(layer))


def _gains(layer: nn.Conv2d) -> bool:
    form = layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.groups, layer.padding_mode
    plain = form == ((3, 3), (1, 1), (1, 1), (1, 1), 1, "zeros")
    return plain and min(layer.in_channels, layer.out_channels) >= _LEAST_CHANNELS


def _suits(x: Tensor, planes: int) -> bool:
    """`planes` are multiplied at once."""
    height, width = x.shape[-2:]
    in_cells = height % CELL_PX == width % CELL_PX == 0 and planes * height * width >= _LEAST_CELLS * CELL_PX**2
    return x.is_cpu and in_cells and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")


class VolumeConv:
    """A padded 3×3×3 convolution without gradients: each plane is the sum of three planes' 3×3 convolutions."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self._weight, self._bias = weight, bias

    @cached_property
    def _at_points(self) -> list[Tensor]:
        return [_Filters(tap).at_points for tap in self._weight.unbind(2)]

    def __call__(self, x: Tensor) -> Tensor:
        if min(self._weight.shape[:2]) < _LEAST_CHANNELS or not _suits(x, planes=1):
            return torch.conv3d(x, self._weight, self._bias, padding=1)
        for_before, for_own, for_after = self._at_points
        y = torch.empty(len(x), len(self._bias), *x.shape[2:], memory_format=torch.channels_last_3d)
        for source, result in zip(_channels_last(x), _channels_last(y), strict=True):
            planes = (torch.from_numpy(_evaluate(plane[None])) for plane in source)
            before, own = None, next(planes)
            for plane in result:
                products, after = own @ for_own, next(planes, None)
                if before is not None:
                    products.baddbmm_(before, for_before)
                if after is not None:
                    products.baddbmm_(after, for_after)
                    before, own = own, after
                _interpolate(products.numpy(), plane[None])
        return y.add_(self._bias[:, None, None, None])


class _FrozenConv(nn.Module):
    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias
        self._filters: _Filters | None = None

    def forward(self, x: Tensor) -> Tensor:
        if self.weight.requires_grad or not _suits(x, planes=len(x)):
            return torch.conv2d(x, self.weight, self.bias, padding=1)
        if self._filters is None or not self._filters.are_of(self.weight):
            self._filters = _Filters(self.weight.detach())
        y = _Convolution.apply(x, self._filters)
        return y if self.bias is None else y + self.bias[:, None, None]


class _Filters:
    def __init__(self, weight: Tensor) -> None:
        self._weight, self._version = weight, weight._version
        points = np.array([0, _A, -_A, _B, -_B], float)
        gaps = (points[:, None] - points + np.eye(len(points))).prod(axis=1)
        along = np.vstack([np.vander(points, 3, increasing=True) / gaps[:, None], [0, 0, 1]])
        taps = weight.permute(2, 3, 1, 0).flatten(0, 1)
        self.at_points = torch.tensordot(weight.new_tensor(np.kron(along, along)), taps, dims=1)
        """[36, inputs, outputs]"""

    def are_of(self, weight: Tensor) -> bool:
        return weight.is_set_to(self._weight) and weight._version == self._version

    @cached_property
    def backwards(self) -> "_Filters":
        return _Filters(self._weight.transpose(0, 1).flip(2, 3))


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, filters: _Filters) -> Tensor:
        context.filters = filters
        count, _, height, width = x.shape
        outputs = filters.at_points.shape[2]
        y = torch.empty(count, outputs, height, width, memory_format=torch.channels_last)
        sources, results = _channels_last(x), _channels_last(y)
        step = max(1, _CACHED_VALUES * CELL_PX**2 // (height * width * max(x.shape[1], outputs)))
        for start in range(0, count, step):
            products = torch.from_numpy(_evaluate(sources[start : start + step])) @ filters.at_points
            _interpolate(products.numpy(), results[start : start + step])
        return y

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _Convolution.apply(gradients[0], context.filters.backwards), None


def _channels_last(maps: Tensor) -> np.ndarray:
    """It shares the memory of maps that are stored so."""
    return maps.detach().movedim(1, -1).contiguous().numpy()


@subroutine
def _at_points(d0: Any, d1: Any, d2: Any, d3: Any, d4: Any, d5: Any) -> tuple[Any, ...]:
    even_a, odd_a = d4 - _BB * d2, _A * (d3 - _BB * d1)
    even_b, odd_b = d4 - _AA * d2, _B * (d3 - _AA * d1)
    at_zero, at_infinity = even_a - _AA * (d2 - _BB * d0), d5 - _BB * d3 - _AA * (d3 - _BB * d1)
    return at_zero, even_a + odd_a, even_a - odd_a, even_b + odd_b, even_b - odd_b, at_infinity


@subroutine
def _from_points(m0: Any, m1: Any, m2: Any, m3: Any, m4: Any, m5: Any) -> tuple[Any, ...]:
    even_a, odd_a, even_b, odd_b = m1 + m2, _A * (m1 - m2), m3 + m4, _B * (m3 - m4)
    return m0 + even_a + even_b, odd_a + odd_b, _AA * even_a + _BB * even_b, _AA * odd_a + _BB * odd_b + m5


@kernel
def _evaluate(maps: np.ndarray) -> np.ndarray:
    """[n, h, w, channels] -> [36, cells, channels]. Each innermost loop runs along memory, so that it is vectorized."""
    count, height, width, channels = maps.shape
    down, across, length = height // CELL_PX, width // CELL_PX, width * channels
    rows = maps.reshape(count * height, length)
    values = np.empty((36, count * down * across, channels), np.float32)
    blank, padded = np.zeros(length, np.float32), np.zeros((6, length + 2 * channels), np.float32)
    s = padded.reshape(6 * (width + 2), channels)
    for band in range(count * down):
        y = CELL_PX * band
        above = rows[y - 1] if band % down else blank
        below = rows[y + CELL_PX] if (band + 1) % down else blank
        for k in range(length):
            column = _at_points(above[k], rows[y, k], rows[y + 1, k], rows[y + 2, k], rows[y + 3, k], below[k])
            p, j = padded, k + channels
            p[0, j], p[1, j], p[2, j], p[3, j], p[4, j], p[5, j] = column
        for point in range(6):
            v = values[6 * point :]
            for cell in range(band * across, (band + 1) * across):
                x = point * (width + 2) + CELL_PX * (cell % across)
                for c in range(channels):
                    row = _at_points(s[x, c], s[x + 1, c], s[x + 2, c], s[x + 3, c], s[x + 4, c], s[x + 5, c])
                    v[0, cell, c], v[1, cell, c], v[2, cell, c], v[3, cell, c], v[4, cell, c], v[5, cell, c] = row
    return values


@kernel
def _interpolate(products: np.ndarray, maps: np.ndarray) -> None:
    """[36, cells, channels] into [n, h, w, channels]."""
    count, height, width, channels = maps.shape
    across, length = width // CELL_PX, width * channels
    rows = maps.reshape(count * height, length)
    p = np.empty((6, length), np.float32)
    s = p.reshape(6 * width, channels)
    for band in range(count * height // CELL_PX):
        for point in range(6):
            m = products[6 * point :]
            for cell in range(band * across, (band + 1) * across):
                x = point * width + CELL_PX * (cell % across)
                for c in range(channels):
                    s[x, c], s[x + 1, c], s[x + 2, c], s[x + 3, c] = _from_points(
                        m[0, cell, c], m[1, cell, c], m[2, cell, c], m[3, cell, c], m[4, cell, c], m[5, cell, c]
                    )
        y = CELL_PX * band
        for k in range(length):
            column = _from_points(p[0, k], p[1, k], p[2, k], p[3, k], p[4, k], p[5, k])
            rows[y, k], rows[y + 1, k], rows[y + 2, k], rows[y + 3, k] = column
