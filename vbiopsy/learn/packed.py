"""A convolution whose weights are laid out for oneDNN once, and not anew at each call."""

from functools import lru_cache, partial

import torch
from torch import Tensor

from vbiopsy.core.device import HAS_ONEDNN, in_float32_on_cpu

_SHAPES_KEPT = 2
"""A whole batch, and what is left over."""


def is_inference(x: Tensor) -> bool:
    """On a CPU, in float32 and without gradients."""
    return in_float32_on_cpu(x) and not torch.is_grad_enabled()


class PackedConv:
    """Only where `is_inference`. The weights must not change."""

    def __init__(self, weight: Tensor, *, padding: int = 0, groups: int = 1) -> None:
        self._weight, self._padding, self._groups = weight, padding, groups
        self._geometry = (padding, padding), (1, 1), (1, 1), groups  # with the stride and the dilation
        self._packed = lru_cache(_SHAPES_KEPT)(partial(_pack, weight, self._geometry))

    def __call__(self, x: Tensor) -> Tensor:
        if not HAS_ONEDNN:
            return torch.conv2d(x, self._weight, padding=self._padding, groups=self._groups)
        weight = self._packed(x.shape, torch.get_num_threads())
        x = x.contiguous(memory_format=torch.channels_last)
        return torch.ops.mkldnn._convolution_pointwise(x, weight, None, *self._geometry, "none", [], "")


def _pack(weight: Tensor, geometry: tuple[object, ...], shape: torch.Size, threads: int) -> Tensor:
    """The layout depends on the maps' shape and on the threads. With another one, a call can take 200 times as long."""
    return torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry, shape)
