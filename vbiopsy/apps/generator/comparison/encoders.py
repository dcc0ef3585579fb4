"""Encoders from tiles [n, 3, h, w] in [-1, 1] to styles [n, slots, style_dim].

Styles here are standardized: 0 is the generator's mean style, at which every encoder starts, and 1 is their spread.
"""

import math
from collections.abc import Callable
from typing import Any, cast

import torch
from timm.models import FeatureListNet, ResNet
from torch import Tensor, nn
from torch.nn import functional

from vbiopsy.core.errors import InputError
from vbiopsy.gan.layers import SLOPE, at_zero

MOST_INPUT_PX = 256
STRIDES = (16, 8, 4)
"""Of the coarse, medium and fine maps."""
COARSE_SLOTS = 3
MEDIUM_SLOTS = 4


class Backbone(nn.Module):
    """A ResNet's coarse, medium and fine maps. It learns with the encoder."""

    mean: Tensor
    std: Tensor

    def __init__(self, network: nn.Module, tile_px: int) -> None:
        super().__init__()
        if not isinstance(network, ResNet):
            raise InputError(f"an encoder starts from a ResNet, got a {type(network).__name__}; change `backbone`")
        self.input_px = min(tile_px, MOST_INPUT_PX)
        config = cast(dict[str, Any], network.pretrained_cfg)
        self.stages = FeatureListNet(network, (1, 2, 3)).requires_grad_().to(memory_format=torch.channels_last)
        self.widths: list[int] = self.stages.feature_info.channels()[::-1]
        self.register_buffer("mean", torch.tensor(config["mean"]).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(config["std"]).view(3, 1, 1))

    def forward(self, images: Tensor) -> list[Tensor]:
        if images.shape[-1] != self.input_px:
            images = functional.adaptive_avg_pool2d(images, self.input_px)
        pixels = ((images + 1) / 2 - self.mean) / self.std
        return self.stages(pixels.contiguous(memory_format=torch.channels_last))[::-1]


class SingleLayerEncoder(nn.Module):
    """One linear layer on the mean of the last map gives one style, which fills every slot."""

    def __init__(self, backbone: Backbone, slots: int, style_dim: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.slots = slots
        self.head = at_zero(nn.Linear(backbone.widths[0], style_dim))

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.backbone(images)[0].mean((2, 3))).float()[:, None].expand(-1, self.slots, -1)


class Encoder4Editing(nn.Module):
    """Tov et al. (2021): the first slot's style, and an offset from it for each other slot, from a feature pyramid."""

    def __init__(self, backbone: Backbone, slots: int, style_dim: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.laterals = nn.ModuleList(nn.Conv2d(width, style_dim, 1) for width in backbone.widths)
        self.levels = [(slot >= COARSE_SLOTS) + (slot >= COARSE_SLOTS + MEDIUM_SLOTS) for slot in range(slots)]
        self.heads = nn.ModuleList(_map_to_style(backbone.input_px / STRIDES[at], style_dim) for at in self.levels)
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor, offsets: int | None = None) -> Tensor:
        """Training lets the `offsets` in one by one, from coarse to fine; the other slots have the first's style."""
        pyramid: list[Tensor] = []
        for lateral, maps in zip(self.laterals, self.backbone(images), strict=True):
            above = functional.interpolate(pyramid[-1], maps.shape[2:], mode="bilinear") if pyramid else 0
            pyramid.append(lateral(maps) + above)
        heads: list[tuple[Callable[[Tensor], Tensor], int]] = list(zip(self.heads, self.levels, strict=True))
        first, *others = (head(pyramid[at]).float() for head, at in heads[: None if offsets is None else offsets + 1])
        waiting = [first] * (len(heads) - 1 - len(others))
        return torch.stack([first, *(first + offset for offset in others), *waiting], 1)


def _map_to_style(side_px: float, width: int) -> nn.Module:
    """Strided convolutions halve the map down to one pixel, so that the style can tell where things are."""
    layers: list[nn.Module] = []
    for _ in range(max(1, math.ceil(math.log2(side_px)))):
        conv = nn.Conv2d(width, width, 3, 2, 1)
        layers += [conv, nn.LeakyReLU(SLOPE)]
        nn.init.kaiming_normal_(conv.weight, SLOPE)
    return nn.Sequential(*layers, nn.Flatten(), at_zero(nn.Linear(width, width)))
