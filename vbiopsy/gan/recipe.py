"""What the training loop and a recipe say to each other."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal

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


Losses = dict[Literal["feature_l1", "adversarial", "discriminator"], float]
"""Those that a step computed."""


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


def backward(result: Tensor, gradient: Tensor | None = None, **options: Any) -> None:
    """Steps run under autocast, which is meant for forward passes only."""
    with torch.autocast(result.device.type, enabled=False):
        result.backward(gradient, **options)


def descend(optimizer: torch.optim.Optimizer) -> None:
    with torch.autocast(optimizer.param_groups[0]["params"][0].device.type, enabled=False):
        optimizer.step()
    optimizer.zero_grad()
    torch.clear_autocast_cache()  # It holds 16-bit copies of the weights as they were.
