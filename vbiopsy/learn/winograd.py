"""Padded 3×3 and 3×3×3 convolutions with a quarter of the multiplications, on a CPU and without gradients."""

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
_SLAB_PLANES = 8
"""Of a volume, at once. The planes on either side of a slab are evaluated twice."""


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
            _convolve(sources[start : start + step], self._products, results[start : start + step])
        return y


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
        for source, result in zip(_channels_last(x), _channels_last(y), strict=True):
            for start in range(0, len(result), _SLAB_PLANES):
                slab = result[start : start + _SLAB_PLANES]
                _convolve(_with_neighbors(source, start, start + len(slab)), self._products, slab)
                torch.from_numpy(slab).add_(self._bias)
        return y


def _with_neighbors(planes: np.ndarray, start: int, end: int) -> np.ndarray:
    """One more plane on either side, which is blank beyond the volume."""
    blank = int(start == 0), int(end == len(planes))
    slab = planes[max(start - 1, 0) : end + 1]
    return np.pad(slab, [blank, (0, 0), (0, 0), (0, 0)]) if any(blank) else slab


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


def _convolve(planes: np.ndarray, products: PackedConv, results: np.ndarray) -> None:
    """Both arrays are [planes, h, w, channels]."""
    values = torch.from_numpy(evaluate(planes)).view(1, len(planes), -1, POINTS * planes.shape[-1])
    multiplied = _channels_last(products(values.movedim(-1, 1)))
    interpolate(multiplied.reshape(-1, POINTS, results.shape[-1]), results)


def _channels_last(maps: Tensor) -> np.ndarray:
    """It shares the memory of maps that are stored so."""
    return maps.detach().movedim(1, -1).contiguous().numpy()
