"""A U-Net's answer for a whole volume. At these voxel sizes a study is small, so it needs no windows."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vbiopsy.core.device import full_precision

FLIPS = ((), (-1, -2), (-1, -3), (-2, -3))
_STRIDE = 16
_SLAB_PLANES = 4


@torch.inference_mode()
def mirrored_logits(
    network: Callable[[Tensor], Tensor],
    channels_of: Callable[[Tensor], Tensor],
    maps: np.ndarray,
    mirrors: int,
    least_voxels: int,
    device: torch.device,
) -> Tensor:
    """[classes, z, y, x]: the mean over that many mirror images.

    Each side is padded to `least_voxels`, since in training a small view lay in a whole patch of zeros.
    """
    shape, flips = maps.shape[1:], FLIPS[:mirrors]
    margins = [max(least_voxels - length, -length % _STRIDE) for length in shape]
    padding = [side for margin in reversed(margins) for side in (margin // 2, margin - margin // 2)]
    padded = functional.pad(torch.from_numpy(maps).to(device), padding)
    answers: list[Tensor] = []
    with full_precision():
        for first in range(0, mirrors, 2):  # singly, torch takes a slow path; more at once only take more memory
            images = torch.stack([padded.flip(axes) for axes in flips[first : first + 2]])
            answers.extend(network(_by_slabs(channels_of, images)))
    mean = torch.stack([answer.flip(axes) for answer, axes in zip(answers, flips, strict=True)]).mean(dim=0)
    inner = (slice(margin // 2, margin // 2 + length) for margin, length in zip(margins, shape, strict=True))
    return mean[:, *inner].cpu()


def _by_slabs(channels_of: Callable[[Tensor], Tensor], maps: Tensor) -> Tensor:
    """A few planes at a time stay in the processor's cache, and go straight into the network's order in memory."""
    shape = (len(maps), channels_of(maps[:, :, :1]).shape[1], *maps.shape[2:])
    channels = torch.empty(shape, device=maps.device, memory_format=torch.channels_last_3d)
    for source, target in zip(maps.split(_SLAB_PLANES, dim=2), channels.split(_SLAB_PLANES, dim=2), strict=True):
        target.copy_(channels_of(source))
    return channels
