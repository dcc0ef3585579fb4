"""A network's 3×3 layers, prepared once for as long as their weights stay the same."""

from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from vbiopsy.learn.packed import PackedConv, is_inference

if TYPE_CHECKING:
    from vbiopsy.learn.winograd import PlaneConv


class _Prepared:
    def __init__(self, weight: Tensor) -> None:
        self.weight = weight
        self.for_one = PackedConv(weight, padding=1)

    @cached_property
    def for_batches(self) -> "PlaneConv":
        from vbiopsy.learn.winograd import PlaneConv  # loads numba

        return PlaneConv(self.weight)


_prepared: WeakKeyDictionary[nn.Conv2d, _Prepared] = WeakKeyDictionary()


class SteadyLayers:
    """No layer's weights may change while this is in use, since each is compared with those prepared only once."""

    def __init__(self) -> None:
        self._checked: set[nn.Conv2d] = set()

    def convolve(self, layer: nn.Conv2d, x: Tensor) -> Tensor:
        """What a 3×3 layer with a padding of 1 gives."""
        conv = self._conv_for(layer, x) if is_inference(x) else None
        if conv is None:
            return torch.conv2d(x, layer.weight, layer.bias, padding=1)
        return conv(x) if layer.bias is None else conv(x).add_(layer.bias[:, None, None])

    def _conv_for(self, layer: nn.Conv2d, x: Tensor) -> "PackedConv | PlaneConv | None":
        if layer not in self._checked:
            weight = layer.weight.detach()
            if layer not in _prepared or not np.array_equal(_prepared[layer].weight.numpy(), weight.numpy()):
                _prepared[layer] = _Prepared(weight.clone())
            self._checked.add(layer)
        prepared = _prepared[layer]
        if len(x) == 1:  # fetching Winograd's larger weights would take as long as his method saves
            return prepared.for_one
        return prepared.for_batches if prepared.for_batches.takes(x) else None
