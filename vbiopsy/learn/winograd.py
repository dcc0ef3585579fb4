"""Padded 3×3 and 3×3×3 convolutions with a quarter of the multiplications, on a CPU and without gradients."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from vbiopsy.learn.packed import PackedConv, is_inference
from vbiopsy.learn.winograd_kernels import CELL_PX, POINTS, evaluate, filter_transform, interpolate

_LEAST_CHANNELS, _LEAST_CELLS = 32, 8
"""With fewer, moving the values takes longer than the multiplications that are saved."""
_CACHED_VALUES = 2**14
"""Cells times channels at once: what is made from more would fall out of the processor's cache."""


class PlaneConv:
    """For float32 maps, without a bias. The weights must not change."""

    def __init__(self, weight: Tensor) -> None:
        self._weight = weight

    @cached_property
    def _products(self) -> PackedConv:
        return _products_with(self._weight[:, :, None])

    def takes(self, x: Tensor) -> bool:
        return _gains(x, self._weight, planes_at_once=len(x))

    def __call__(self, x: Tensor) -> Tensor:
        (count, channels, height, width), outputs = x.shape, len(self._weight)
        y = torch.empty(count, outputs, height, width, memory_format=torch.channels_last)
        sources, results = _channels_last(x), _channels_last(y)
        step = max(1, _CACHED_VALUES * CELL_PX**2 // (height * width * max(channels, outputs)))
        for start in range(0, count, step):
            _convolve(sources[start : start + step], self._products, results[start : start + step], range(height))
        return y

    def in_strips(self, x: Tensor, y: Tensor) -> Iterator[slice]:
        """For one large map: fill `y`, which is stored channels last, and yield each strip's rows once it is done."""
        (height, width), channels = x.shape[2:], max(self._weight.shape[:2])
        cells = max(_CACHED_VALUES // channels, channels // 2)  # enough to pay for fetching the weights
        source, result, step = _channels_last(x), _channels_last(y), CELL_PX * max(1, cells * CELL_PX // width)
        for top in range(0, height, step):
            _convolve(source, self._products, result, range(top, min(top + step, height)))
            yield slice(top, top + step)


class VolumeConv:
    """Each plane is the sum of three planes' 3×3 convolutions. The weights must not change."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self._weight, self._bias = weight, bias

    @cached_property
    def _products(self) -> PackedConv:
        return _products_with(self._weight)

    def __call__(self, x: Tensor) -> Tensor:
        if not (is_inference(x) and _gains(x, self._weight, planes_at_once=1)):
            return torch.conv3d(x, self._weight, self._bias, padding=1)
        y = torch.empty(len(x), len(self._bias), *x.shape[2:], memory_format=torch.channels_last_3d)
        (channels, depth, height, width), outputs = x.shape[1:], len(self._bias)
        step = CELL_PX * max(1, _CACHED_VALUES * CELL_PX // (depth * width * max(channels, outputs)))
        for source, result in zip(_channels_last(x), _channels_last(y), strict=True):
            for top in range(0, height, step):
                _convolve(source, self._products, result, range(top, min(top + step, height)), blank_planes=1)
        return y.add_(self._bias[:, None, None, None])


def _gains(x: Tensor, weight: Tensor, planes_at_once: int) -> bool:
    height, width = x.shape[-2:]
    in_cells = height % CELL_PX == width % CELL_PX == 0
    large = planes_at_once * height * width >= _LEAST_CELLS * CELL_PX**2 and min(weight.shape[:2]) >= _LEAST_CHANNELS
    return in_cells and large


def _products_with(weight: Tensor) -> PackedConv:
    """`weight` is [outputs, inputs, planes, 3, 3]. The result is a convolution along the planes, a group a point.

    oneDNN does that up to twice as fast on AMD processors as MKL does a batch of products.
    """
    at_points = torch.tensordot(weight.new_tensor(filter_transform()), weight.flatten(3), dims=([1], [3]))
    return PackedConv(at_points.flatten(0, 1)[..., None], groups=POINTS)


def _convolve(
    planes: np.ndarray, products: PackedConv, results: np.ndarray, rows: range, blank_planes: int = 0
) -> None:
    """Fill in these rows of `results`. Both are [planes, h, w, channels], and `blank_planes` pad either end."""
    count, _, width, channels = planes.shape
    cells = len(rows) // CELL_PX, width // CELL_PX
    values, end = np.empty((count + 2 * blank_planes, *cells, POINTS, channels), np.float32), blank_planes + count
    values[:blank_planes] = values[end:] = 0
    evaluate(planes, rows.start, values[blank_planes:end])
    multiplied = products(torch.from_numpy(values).view(1, len(values), -1, POINTS * channels).movedim(-1, 1))
    interpolate(_channels_last(multiplied).reshape(count, *cells, POINTS, -1), rows.start, results)


def _channels_last(maps: Tensor) -> np.ndarray:
    """It shares the memory of maps that are stored so."""
    return maps.detach().movedim(1, -1).contiguous().numpy()
