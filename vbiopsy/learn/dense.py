"""Linear layers as 1×1 convolutions in oneDNN, which on AMD processors is up to twice as fast as MKL's product."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from vbiopsy.core.device import HAS_ONEDNN, in_float32_on_cpu


def dense(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """What `functional.linear` gives."""
    if not (HAS_ONEDNN and in_float32_on_cpu(x) and x.numel()):
        return functional.linear(x, weight, bias)
    row = x.contiguous().view(1, 1, -1, x.shape[-1]).permute(0, 3, 1, 2)
    products = torch.mkldnn_convolution(row, weight[:, :, None, None], bias, (0, 0), (1, 1), (1, 1), 1)
    return products.permute(0, 2, 3, 1).reshape(*x.shape[:-1], len(weight))


class DenseLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return dense(input, self.weight, self.bias)


def use_dense(network: nn.Module) -> None:
    for layer in network.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = DenseLinear
