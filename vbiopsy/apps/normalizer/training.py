"""CycleGAN (Zhu et al., 2017): two generators learn to turn each stain into the other, from unpaired tiles."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from vbiopsy.core.errors import InputError
from vbiopsy.gan.layers import SLOPE
from vbiopsy.gan.normalizer.colors import LEAST_SPREAD, PALETTE_WIDTH, Densities, Palette
from vbiopsy.gan.normalizer.network import NormalizerShape, StainNormalizer
from vbiopsy.gan.normalizer.settings import NormalizerTraining
from vbiopsy.gan.recipe import backward
from vbiopsy.learn.learner import Learner, Resume
from vbiopsy.learn.pixels import as_images
from vbiopsy.learn.seeding import seeded
from vbiopsy.learn.steps import descend
from vbiopsy.learn.tile_sets import Tiles

JUDGE_WIDTH = 32
PATCH_PX, PATCHES_ACROSS = 8, 4
CALIBRATION_TILES = 64
BETAS = (0.5, 0.99)
ROUNDED_WITHIN = 0.1
LEAST_CORRELATION, INVERSION_WEIGHT = 0.85, 10.0


@dataclass(frozen=True)
class FittedNormalizer:
    normalizer: StainNormalizer
    history: pd.DataFrame
    """The losses at each step."""


def fit_normalizer(
    source: Tiles,
    target: Tiles,
    settings: NormalizerTraining,
    *,
    seed: int,
    device: torch.device,
    resume: Resume | None = None,
) -> FittedNormalizer:
    """Learn to give `source` the stain of `target`, both uint8 tiles. The normalizer is frozen and on the CPU."""
    if not len(source) or not len(target):
        raise InputError(f"there are {len(source)} source and {len(target)} target tiles; give some of each")
    with seeded(seed):
        cycle = CycleGan(source, target, settings)
    cycle.calibrate(np.random.default_rng(seed))
    history = cycle.to(device).learn("Training the normalizer", settings.model_dump(), seed, resume)
    return FittedNormalizer(cycle.to_target.requires_grad_(False).cpu().eval(), history)


class Judge(nn.Module):
    """Near 1 for each patch of a mosaic that looks real, given the whole mosaic's palette; near 0 for the others."""

    def __init__(self) -> None:
        super().__init__()
        self.densities, self.palette, self.whole = Densities(), Palette(), nn.Linear(PALETTE_WIDTH, 1)
        self.patches = nn.Sequential(
            nn.Conv2d(3, JUDGE_WIDTH, 2, 2),
            nn.LeakyReLU(SLOPE),
            nn.Conv2d(JUDGE_WIDTH, JUDGE_WIDTH, 2, 2),
            nn.LeakyReLU(SLOPE),
            nn.Conv2d(JUDGE_WIDTH, 1, 2, 2),
        )

    def forward(self, images: Tensor) -> Tensor:
        densities = self.densities(pixels := images.permute(0, 2, 3, 1))
        return self.patches(densities.permute(0, 3, 1, 2)).flatten(1) + self.whole(self.palette(pixels, densities))


class CycleGan(Learner):
    def __init__(self, source: Tiles, target: Tiles, settings: NormalizerTraining):
        super().__init__(("adversarial", "cycle", "identity", "inversion", "discriminator"), settings.steps)
        self.stains, self.settings = (source, target), settings
        shape = NormalizerShape(width=settings.width, blocks=settings.blocks)
        self.to_target, self.to_source = StainNormalizer(shape), StainNormalizer(shape)
        self.judge_source, self.judge_target = Judge(), Judge()
        self.optimizers = tuple(
            torch.optim.Adam([*first.parameters(), *second.parameters()], settings.learning_rate, BETAS, fused=True)
            for first, second in ((self.to_target, self.to_source), (self.judge_source, self.judge_target))
        )

    def calibrate(self, rng: np.random.Generator) -> None:
        mosaics = self._mosaics(CALIBRATION_TILES, rng)
        for network in self.to_target, self.to_source, self.judge_source, self.judge_target:
            network.densities.calibrate(mosaics.permute(0, 2, 3, 1))

    def _mosaics(self, count: int, rng: np.random.Generator) -> Tensor:
        """`count` of the source, then as many of the target."""
        mosaics = [
            mosaic(tiles[int(row)], rng) for tiles in self.stains for row in rng.integers(len(tiles), size=count)
        ]
        return as_images(np.stack(mosaics), self.history.device)

    def step(self, step: int, rng: np.random.Generator) -> Sequence[Tensor]:
        settings = self.settings
        both = self._mosaics(settings.batch, rng)
        source, target = both.chunk(2)
        as_target, kept_target = self.to_target(both).chunk(2)
        kept_source, as_source = self.to_source(both).chunk(2)
        cycle = _gap(torch.cat([self.to_source(as_target), self.to_target(as_source)]), both)
        identity = _gap(torch.cat([kept_source, kept_target]), both)
        inversion = _inversion(torch.cat([as_target, as_source]), both)
        real = torch.cat([self.judge_source(source), self.judge_target(target)])
        fake = torch.cat([self.judge_source(as_source), self.judge_target(as_target)])
        adversarial, judged = (fake - 1).square().mean(), ((real - 1).square().mean() + fake.square().mean()) / 2

        translated = adversarial + settings.cycle_weight * cycle + settings.identity_weight * identity
        translated = translated + INVERSION_WEIGHT * inversion
        for optimizer, loss in zip(self.optimizers, (translated, judged), strict=True):
            backward(loss, inputs=optimizer.param_groups[0]["params"], retain_graph=loss is translated)
        for optimizer in self.optimizers:
            descend(optimizer)
        return adversarial, cycle, identity, inversion, judged


def mosaic(tile: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Patches from all over a tile. They tell its stain as well as the whole does, at the cost of a small crop."""
    if tile.dtype != np.uint8 or tile.shape[2:] != (3,) or min(tile.shape[:2]) < PATCH_PX:
        raise InputError(f"a tile must be uint8 RGB of {PATCH_PX} px or more, got {tile.dtype} {list(tile.shape)}")
    patches = np.lib.stride_tricks.sliding_window_view(tile, (PATCH_PX, PATCH_PX), (0, 1))
    tops, lefts = (rng.integers(places, size=(PATCHES_ACROSS, PATCHES_ACROSS)) for places in patches.shape[:2])
    return patches[tops, lefts].transpose(0, 3, 1, 4, 2).reshape(PATCH_PX * PATCHES_ACROSS, -1, 3)


def _gap(images: Tensor, wanted: Tensor) -> Tensor:
    """L1 with its corner rounded. The generators start in that corner, and a sharp one would hold them there."""
    return functional.smooth_l1_loss(images, wanted, beta=ROUNDED_WITHIN)


def _inversion(restained: Tensor, images: Tensor) -> Tensor:
    """Above zero where a channel loses its pattern. A cycle closes just as well if nuclei turn pale and stroma dark."""
    a, b = (each - each.mean((2, 3), keepdim=True) for each in (restained, images))
    covariance, first, second = (each.mean((2, 3)) + LEAST_SPREAD**2 for each in (a * b, a * a, b * b))
    return (LEAST_CORRELATION - covariance * (first * second).rsqrt()).relu().mean()
