"""LPIPS (Zhang et al., 2018) and DISTS (Ding et al., 2020): how unlike two images look to a frozen network.

Both take images [n, 3, h, w] in [-1, 1], give one distance a pair, and are differentiable. The network is a timm VGG
or ResNet with its ImageNet weights. With `PUBLISHED_BACKBONE` the channels have the weights that the authors learned
from people's judgments. None exist for other networks, whose channels count equally.
"""

from abc import ABC, abstractmethod
from typing import Any, Self, cast

import torch
from timm.models import VGG, FeatureListNet, ResNet
from torch import Tensor, nn
from torch.nn import functional

from vbiopsy.core.errors import InputError
from vbiopsy.core.files import ASSETS
from vbiopsy.learn.weights import read_tensors

PUBLISHED_BACKBONE = "timm:vgg16.tv_in1k"
SMALL_BACKBONE = "timm:resnet18.a1_in1k"
LEARNED_WEIGHTS = ASSETS / "perceptual" / "vgg16.safetensors"
STAGES = 5
HANN_TAPS = (0.25, 0.5, 0.25)
STABILIZER = 1e-6


class PerceptualDistance(nn.Module, ABC):
    """`stages` is how many of the network's five are used; fewer are faster, and suit small tiles."""

    mean: Tensor
    std: Tensor

    def __init__(self, network: nn.Module, stages: int = STAGES) -> None:
        super().__init__()
        if not isinstance(network, VGG | ResNet):
            raise InputError(
                f"a perceptual distance needs a VGG or a ResNet, got a {type(network).__name__}; "
                f"use {PUBLISHED_BACKBONE} or {SMALL_BACKBONE}"
            )
        config = cast(dict[str, Any], network.pretrained_cfg)
        self.stages = FeatureListNet(network, tuple(range(stages)), flatten_sequential=isinstance(network, VGG))
        self.widths: list[int] = self.stages.feature_info.channels()
        self.learned = f"timm:{config['architecture']}.{config.get('tag')}" == PUBLISHED_BACKBONE
        self.register_buffer("mean", torch.tensor(config["mean"]).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(config["std"]).view(3, 1, 1), persistent=False)
        self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        if first.shape != second.shape:
            raise InputError(f"images of shapes {list(first.shape)} and {list(second.shape)} differ; resize one set")
        return self.between(self.maps(first), self.maps(second))

    def maps(self, images: Tensor) -> list[Tensor]:
        """Keep these to compare an image with several others, by `between`."""
        pixels = (((images + 1) / 2 - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        return [maps.float() for maps in self.stages(pixels)]

    @abstractmethod
    def between(self, first: list[Tensor], second: list[Tensor]) -> Tensor: ...

    def _weights(self, name: str, channels: int) -> Tensor:
        return read_tensors(LEARNED_WEIGHTS)[name][:channels] if self.learned else torch.ones(channels)


class Lpips(PerceptualDistance):
    """The squared difference of unit-length activations, averaged over places and summed over stages."""

    weights: Tensor

    def __init__(self, network: nn.Module, stages: int = STAGES) -> None:
        super().__init__(network, stages)
        self.register_buffer("weights", self._weights("lpips", sum(self.widths)), persistent=False)

    def between(self, first: list[Tensor], second: list[Tensor]) -> Tensor:
        gaps = [
            (functional.normalize(a, dim=1) - functional.normalize(b, dim=1)).square().mean((2, 3))
            for a, b in zip(first, second, strict=True)
        ]
        return (torch.cat(gaps, 1) * self.weights).sum(1)


class Dists(PerceptualDistance):
    """One minus the likeness of each channel's mean (texture) and of its pattern (structure), the image's included."""

    weights: Tensor

    def __init__(self, network: nn.Module, stages: int = STAGES) -> None:
        super().__init__(network, stages)
        for name, layer in self.stages.items():
            if isinstance(layer, nn.MaxPool2d):
                self.stages[name] = L2Pool()
        weights = torch.stack([self._weights(name, 3 + sum(self.widths)) for name in ("texture", "structure")])
        self.register_buffer("weights", weights / weights.sum(), persistent=False)

    def maps(self, images: Tensor) -> list[Tensor]:
        return [(images.float() + 1) / 2, *super().maps(images)]

    def between(self, first: list[Tensor], second: list[Tensor]) -> Tensor:
        likeness = torch.cat([_likeness(a, b) for a, b in zip(first, second, strict=True)], 2)
        return ((1 - likeness) * self.weights).sum((1, 2))


class L2Pool(nn.Module):
    """The root of a local mean of squares, at half the size. Unlike the maximum, it does not alias."""

    def forward(self, maps: Tensor) -> Tensor:
        taps = maps.new_tensor(HANN_TAPS)
        window = torch.outer(taps, taps).expand(maps.shape[1], 1, 3, 3)
        pooled = functional.conv2d(maps.square(), window, stride=2, padding=1, groups=maps.shape[1])
        return (pooled.float() + 1e-12).sqrt().to(maps.dtype)


def _likeness(a: Tensor, b: Tensor) -> Tensor:
    """[n, 2, channels]: of texture, and of structure."""
    mean_a, mean_b = a.mean((2, 3), keepdim=True), b.mean((2, 3), keepdim=True)
    return torch.stack([_agreement(mean_a, mean_b), _agreement(a - mean_a, b - mean_b)], 1)


def _agreement(a: Tensor, b: Tensor) -> Tensor:
    return (2 * (a * b).mean((2, 3)) + STABILIZER) / ((a.square() + b.square()).mean((2, 3)) + STABILIZER)
