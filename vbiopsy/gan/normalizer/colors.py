"""Colors as the normalizer's networks see them. Pixels are [..., 3] in [-1, 1]."""

import torch
from torch import Tensor, nn

from vbiopsy.gan.layers import SLOPE

STRAY_LIGHT = 0.2
"""Added before the logarithm, so that the darkest pixels' noise does not swamp the rest."""
LEAST_SPREAD = 0.02
MOST_CHANGE = 2.0
PALETTE_GRID = 32
PALETTE_WIDTH = 32
GLASS_LEVEL, TISSUE_LEVEL = 0.7, 0.4
"""A pixel's darkest channel is above the first on glass, and below the second in tissue."""
GLASS_WEIGHT = 0.02


class Densities(nn.Module):
    """Optical densities, in which stains add up, on axes of equal spread. In RGB, brightness would drown out hue."""

    mean: Tensor
    axes: Tensor
    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name, value in ("mean", torch.zeros(3)), ("axes", torch.eye(3)), ("spread", torch.ones(3)):
            self.register_buffer(name, value)

    def calibrate(self, pixels: Tensor) -> None:
        densities = -_light(pixels).log().view(-1, 3)
        variances, self.axes = torch.linalg.eigh(densities.T.cov())
        self.mean, self.spread = densities.mean(0), (variances + LEAST_SPREAD**2).sqrt()

    def forward(self, pixels: Tensor) -> Tensor:
        return (-_light(pixels).log() - self.mean) @ (self.axes / self.spread)

    def add(self, pixels: Tensor, change: Tensor) -> Tensor:
        """The pixels with their densities changed. They may leave [-1, 1]."""
        bounded = MOST_CHANGE * torch.tanh(change @ (self.axes * self.spread).T / MOST_CHANGE)
        return pixels + _light(pixels) * torch.expm1(-bounded)


class Palette(nn.Module):
    """What tells a tile's stain, [n, PALETTE_WIDTH], from the mean and covariance of its tissue's densities."""

    def __init__(self) -> None:
        super().__init__()
        first, second = nn.Linear(3 + 3 * 3, PALETTE_WIDTH), nn.Linear(PALETTE_WIDTH, PALETTE_WIDTH)
        for layer in first, second:
            nn.init.kaiming_normal_(layer.weight, SLOPE)
        self.layers = nn.Sequential(first, nn.SiLU(), second, nn.Tanh())

    def forward(self, pixels: Tensor, densities: Tensor) -> Tensor:
        """Both are [n, h, w, 3]. Glass hardly counts, since its share says nothing about the stain."""
        down, across = (max(1, side_px // PALETTE_GRID) for side_px in pixels.shape[1:3])
        pixels, densities = (each[:, ::down, ::across].flatten(1, 2) for each in (pixels, densities))
        tissue = ((GLASS_LEVEL - pixels.amin(2, keepdim=True)) / (GLASS_LEVEL - TISSUE_LEVEL)).clamp(GLASS_WEIGHT, 1)
        weights = tissue / tissue.sum(1, keepdim=True)
        mean = (weights * densities).sum(1, keepdim=True)
        covariance = (weights * (densities - mean)).mT @ (densities - mean)
        return self.layers(torch.cat([mean, covariance], 1).flatten(1).asinh())


def _light(pixels: Tensor) -> Tensor:
    return (pixels + 1).clamp(min=0).contiguous() + STRAY_LIGHT
