"""The fast recipe's discriminator: small heads on the pixels and on a frozen network's maps, as in Projected GAN."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import spectral_norm

from vbiopsy.gan.layers import SLOPE
from vbiopsy.learn.constants import constant

WIDTH = 64
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
COLOR_AXES = ((1, 0, 0), (0, 1, 0), (0, 0, 1), (0.6, 0.6, 0.6), (1, 0, -1), (0.5, -1, 0.5))
COLOR_BLOCKS_PX = (4, 14, 28)


class Head(nn.Module):
    """For each patch of a map: is it real, and of a tile with these features?"""

    mean: Tensor
    scale: Tensor

    def __init__(self, channels: int, feature_dim: int, kernel: int, strides: tuple[int, int]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels, 1, 1))
        self.register_buffer("scale", torch.ones(channels, 1, 1))
        self.patches = nn.Sequential(
            spectral_norm(nn.Conv2d(channels, WIDTH, kernel, strides[0], kernel // 2)),
            nn.LeakyReLU(SLOPE),
            spectral_norm(nn.Conv2d(WIDTH, WIDTH, 3, strides[1], 1)),
            nn.LeakyReLU(SLOPE),
        )
        self.direction = nn.Linear(feature_dim, WIDTH)

    def calibrate(self, maps: Tensor) -> None:
        scale, mean = torch.std_mean(maps.float(), (0, 2, 3))
        self.mean.copy_(mean[:, None, None])
        self.scale.copy_(scale[:, None, None] + 0.2 * scale.mean() + 1e-3)

    def standardize(self, maps: Tensor) -> Tensor:
        return (maps - self.mean.to(maps.dtype)) / self.scale.to(maps.dtype)

    def forward(self, maps: Tensor, z: Tensor) -> Tensor:
        patches = self.patches(maps).permute(0, 2, 3, 1).flatten(1, 2)
        return (patches @ self.direction(z * 0.25)[:, :, None]).float()


class Critic(nn.Module):
    """`backbone` is a timm network made with `features_only`, for ImageNet-normalized input."""

    def __init__(self, backbone: nn.Module, channels: list[int], feature_dim: int) -> None:
        super().__init__()
        self.backbone = backbone.requires_grad_(False).eval().to(memory_format=torch.channels_last)
        shapes = [(3, 5, (3, 2)), (channels[0], 3, (1, 2)), *((count, 1, (1, 1)) for count in channels[1:])]
        self.heads = nn.ModuleList(Head(count, feature_dim, kernel, steps) for count, kernel, steps in shapes)

    def maps(self, images: Tensor) -> list[Tensor]:
        mean, std = (constant(values, images)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_STD))
        pixels = (((images + 1) / 2 - mean) / std).contiguous(memory_format=torch.channels_last)
        levels = zip([pixels, *self.backbone(pixels)], self.heads, strict=True)
        return [cast(Head, head).standardize(maps) for maps, head in levels]

    @torch.no_grad()
    def calibrate(self, images: Tensor) -> None:
        for maps, head in zip(self.maps(images), self.heads, strict=True):
            cast(Head, head).calibrate(maps)

    def forward(self, maps: list[Tensor], z: Tensor) -> list[Tensor]:
        return [head(level, z) for head, level in zip(self.heads, maps, strict=True)]

    def losses(self, drawn_maps: list[Tensor], real_maps: list[Tensor], z: Tensor) -> tuple[Tensor, Tensor]:
        """The generator's adversarial loss, and the critic's hinge loss."""
        real_logits, drawn_logits = self(real_maps, z), self(drawn_maps, z)
        hinge = _mean([(1 - x).relu() for x in real_logits] + [(1 + x).relu() for x in drawn_logits])
        return -_mean(drawn_logits), hinge


def _mean(terms: list[Tensor]) -> Tensor:
    return torch.stack([term.mean() for term in terms]).mean()


def paired_distance(drawn: list[Tensor], real: list[Tensor]) -> Tensor:
    """L1 between the maps, place by place: for two images that have one layout."""
    return _mean([(a - b).abs().float() for a, b in zip(drawn, real, strict=True)])


def texture_distance(drawn: list[Tensor], real: list[Tensor]) -> Tensor:
    """L1 between the means and deviations of the maps' channels: it compares color and texture, not layout."""
    return torch.stack([(_moments(a) - _moments(b)).abs().mean() for a, b in zip(drawn, real, strict=True)]).sum()


def _moments(maps: Tensor) -> Tensor:
    pixels = maps.permute(0, 2, 3, 1).flatten(1, 2).float()
    mean = pixels.mean(1, keepdim=True)
    return torch.cat([mean, ((pixels - mean).square().mean(1, keepdim=True) + 1e-4).sqrt()], 1)


def color_distance(drawn: Tensor, real: Tensor) -> Tensor:
    """Sliced Wasserstein distance between two tiles' colors, fine and coarse. It asks for lumens and dark nuclei."""
    return torch.stack([(_colors(drawn, px) - _colors(real, px)).abs().mean() for px in COLOR_BLOCKS_PX]).sum()


def _colors(images: Tensor, block_px: int) -> Tensor:
    blocks = functional.avg_pool2d(images, block_px, ceil_mode=True).flatten(2)
    return (blocks[:, None] * constant(COLOR_AXES, images)[:, :, None]).sum(2).sort().values
