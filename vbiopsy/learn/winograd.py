"""Padded 3×3 and 3×3×3 convolutions with a quarter of the multiplications, on a CPU and without gradients."""

from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from vbiopsy.learn.winograd_kernels import CELL_PX, evaluate, filter_transform, interpolate

_LEAST_CHANNELS, _LEAST_CELLS = 32, 8
"""With fewer, moving the values takes longer than the multiplications that are saved."""
_CACHED_VALUES = 2**14
"""Cells times channels at once: what is made from more would fall out of the processor's cache."""

_prepared: WeakKeyDictionary[nn.Conv2d, tuple[Tensor, Tensor]] = WeakKeyDictionary()
"""A layer's weights as they were last used, and their values at the points."""


def convolve(layer: nn.Conv2d, x: Tensor) -> Tensor:
    """What a 3×3 layer with a padding of 1 gives."""
    if not _gains(x, layer.weight, planes_at_once=len(x)):
        return torch.conv2d(x, layer.weight, layer.bias, padding=1)
    if layer not in _prepared or not torch.equal(_prepared[layer][0], layer.weight):
        _prepared[layer] = layer.weight.detach().clone(), _filters_at_points(layer.weight)
    filters = _prepared[layer][1]
    count, channels, height, width = x.shape
    y = torch.empty(count, layer.out_channels, height, width, memory_format=torch.channels_last)
    sources, results = _channels_last(x), _channels_last(y)
    step = max(1, _CACHED_VALUES * CELL_PX**2 // (height * width * max(channels, layer.out_channels)))
    for start in range(0, count, step):
        products = torch.from_numpy(evaluate(sources[start : start + step])) @ filters
        interpolate(products.numpy(), results[start : start + step])
    return y if layer.bias is None else y.add_(layer.bias[:, None, None])


class VolumeConv:
    """Each plane is the sum of three planes' 3×3 convolutions. The weights must not change."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self._weight, self._bias = weight, bias

    @cached_property
    def _filters(self) -> list[Tensor]:
        return [_filters_at_points(tap) for tap in self._weight.unbind(2)]

    def __call__(self, x: Tensor) -> Tensor:
        if not _gains(x, self._weight, planes_at_once=1):
            return torch.conv3d(x, self._weight, self._bias, padding=1)
        for_before, for_own, for_after = self._filters
        y = torch.empty(len(x), len(self._bias), *x.shape[2:], memory_format=torch.channels_last_3d)
        for source, result in zip(_channels_last(x), _channels_last(y), strict=True):
            planes = (torch.from_numpy(evaluate(plane[None])) for plane in source)
            before, own = None, next(planes)
            for plane in result:
                products, after = own @ for_own, next(planes, None)
                if before is not None:
                    products.baddbmm_(before, for_before)
                if after is not None:
                    products.baddbmm_(after, for_after)
                    before, own = own, after
                interpolate(products.numpy(), plane[None])
        return y.add_(self._bias[:, None, None, None])


def _gains(x: Tensor, weight: Tensor, planes_at_once: int) -> bool:
    height, width = x.shape[-2:]
    in_cells = height % CELL_PX == width % CELL_PX == 0
    large = planes_at_once * height * width >= _LEAST_CELLS * CELL_PX**2 and min(weight.shape[:2]) >= _LEAST_CHANNELS
    in_float32 = x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return x.is_cpu and in_cells and large and in_float32 and not torch.is_grad_enabled()


def _filters_at_points(weight: Tensor) -> Tensor:
    """[outputs, inputs, 3, 3] -> [36, inputs, outputs]"""
    return torch.tensordot(weight.new_tensor(filter_transform()), weight.permute(2, 3, 1, 0).flatten(0, 1), dims=1)


def _channels_last(maps: Tensor) -> np.ndarray:
    """It shares the memory of maps that are stored so."""
    return maps.detach().movedim(1, -1).contiguous().numpy()
