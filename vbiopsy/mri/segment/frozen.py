"""A trained DynUNet's forward pass in plain torch, since importing MONAI takes longer than segmenting a study."""

from collections.abc import Callable, Mapping
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_weights

from vbiopsy.learn.weights import tensors_under
from vbiopsy.learn.winograd import VolumeConv

_SLOPE, _NORM_EPSILON = 0.01, 1e-5


class FrozenUNet:
    """`name` is that of one of a `TumorNetwork`'s U-Nets, and `weights` are the whole network's."""

    def __init__(self, weights: Mapping[str, Tensor], name: str, levels: int, device: torch.device) -> None:
        own = {key: each.to(device) for key, each in tensors_under(f"{name}.", weights).items()}
        downs = ["input_block", *(f"downsamples.{level}" for level in range(levels - 2)), "bottleneck"]
        ups = [f"upsamples.{level}" for level in range(levels - 1)]
        self._downs = [_Block(own, down, stride=2) for down in downs]
        self._ups = [(own[f"{up}.transp_conv.conv.weight"], _Block(own, f"{up}.conv_block", stride=1)) for up in ups]
        self._head = own["output_block.conv.conv.weight"], own["output_block.conv.conv.bias"]

    def __call__(self, channels: Tensor) -> Tensor:
        """[n, channels, z, y, x] to [n, classes, z, y, x] logits."""
        x, skipped = channels.contiguous(memory_format=torch.channels_last_3d), []
        for block in self._downs:
            x = block(x)
            skipped.append(x)
        for (widening, block), skip in zip(self._ups, reversed(skipped[:-1]), strict=True):
            x = block(torch.cat([functional.conv_transpose3d(x, widening, stride=2), skip], dim=1))
        return voxels_of(functional.conv3d(x, *self._head))


def voxels_of(cells: Tensor) -> Tensor:
    """[n, 8 × classes, z, y, x] to [n, classes, 2z, 2y, 2x]."""
    count, _, depth, height, width = cells.shape
    split = cells.unflatten(1, (-1, 2, 2, 2)).permute(0, 1, 5, 2, 6, 3, 7, 4)
    return split.reshape(count, -1, 2 * depth, 2 * height, 2 * width)


class _Block:
    """Two convolutions, each with its batch normalization folded in."""

    def __init__(self, weights: Mapping[str, Tensor], name: str, stride: int) -> None:
        self._layers: list[Callable[[Tensor], Tensor]] = []
        for number, step in (1, stride), (2, 1):
            norm = {part: weights[f"{name}.norm{number}.{part}"] for part in ("running_mean", "running_var")}
            gain, shift = (weights[f"{name}.norm{number}.{part}"] for part in ("weight", "bias"))
            filters = weights[f"{name}.conv{number}.conv.weight"]
            filters, bias = fuse_conv_bn_weights(
                filters, None, norm["running_mean"], norm["running_var"], _NORM_EPSILON, gain, shift
            )
            filters = filters.detach().contiguous(memory_format=torch.channels_last_3d)
            strided = partial(functional.conv3d, weight=filters, bias=bias, stride=step, padding=1)
            self._layers.append(VolumeConv(filters, bias.detach()) if step == 1 else strided)

    def __call__(self, x: Tensor) -> Tensor:
        for layer in self._layers:
            x = functional.leaky_relu_(layer(x), _SLOPE)
        return x
