"""What the training loop and a recipe say to each other."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vbiopsy.gan.generator import Generator


@dataclass(frozen=True)
class Batch:
    images: Tensor
    """Real tiles, [n, 3, h, w] in [-1, 1]."""
    features: Tensor
    """The extractor's features of them, [n, d]."""
    pool: Tensor
    """The features of many real tiles, of which `features` are the rows `rows`."""
    rows: Tensor


@dataclass(frozen=True)
class Losses:
    feature_l1: float
    adversarial: float
    discriminator: float


class Recipe(nn.Module, ABC):
    """The networks that learn and their optimizers. All state is in these two, so that a checkpoint is complete."""

    generator: Generator
    optimizers: tuple[torch.optim.Optimizer, ...]
    reuse: int
    """How often each embedded crop is trained on."""
    average_images: float
    """Half-life of the average of the generator's weights."""

    @abstractmethod
    def calibrate(self, batch: Batch) -> None:
        """Take scales from real tiles, once, before the first step."""

    @abstractmethod
    def step(self, batch: Batch, step: int, progress: float, rng: torch.Generator) -> Losses:
        """Update the networks once. `progress` runs from 0 to 1."""


def descend(optimizer: torch.optim.Optimizer) -> None:
    optimizer.step()
    optimizer.zero_grad()
