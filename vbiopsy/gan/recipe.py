"""What the training loop and a recipe say to each other."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from vbiopsy.gan.draws import Draws
from vbiopsy.gan.tile_generator import TileGenerator


@dataclass(frozen=True)
class Batch:
    images: Tensor
    """Real tiles, [n, 3, h, w] in [-1, 1]."""
    features: Tensor
    """The extractor's features of them, [n, d]."""
    pool: Tensor
    """The features of many real tiles, of which `features` are the rows `rows`."""
    rows: Tensor


Losses = dict[str, float]
"""Means over tiles, by the names that they get in the history."""

Phase = Callable[[Batch, int, float, Draws], Losses]
"""Has the arguments and the duties of `Recipe.step`."""


class Recipe(nn.Module, ABC):
    """The networks that learn and their optimizers. All state is in these two, so that a checkpoint is complete."""

    generator: TileGenerator
    optimizers: tuple[torch.optim.Optimizer, ...]
    reuse: int
    """How often each embedded crop is trained on."""
    average_images: float
    """Half-life of the average of the generator's weights."""
    group = 1
    """Tiles that are judged together, and so must not be parted."""

    def __init__(self) -> None:
        super().__init__()
        self.scaler = torch.amp.GradScaler("cpu", enabled=False)

    @abstractmethod
    def calibrate(self, batch: Batch) -> None:
        """Take scales from real tiles, once, before the first step."""

    @abstractmethod
    def step(self, batch: Batch, step: int, progress: float, draws: Draws) -> Losses:
        """Pass a mean over these tiles to `backward`. `progress` runs from 0 to 1.

        `batch` may be only a part of the step's. The loop averages the gradients of all parts and processes, and then
        steps each optimizer that has any. A buffer that depends on the tiles is changed in `conclude`, not here.
        """

    def phases(self, step: int) -> Sequence[Phase]:
        """The step's updates, in order."""
        return (self.step,)

    def conclude(self, step: int, losses: Losses) -> None:
        """End a step, given the means over its whole batch."""

    def inputs(self, features: Tensor, draws: Draws) -> Tensor:
        """What the generator is given for tiles with these features."""
        return features

    def backward(self, result: Tensor, gradient: Tensor | None = None, **options: Any) -> None:
        """In float16 the gradient is scaled up, lest it underflow; the loop scales it back."""
        backward(self.scaler.scale(result), gradient, **options)


def backward(result: Tensor, gradient: Tensor | None = None, **options: Any) -> None:
    """Steps run under autocast, which is meant for forward passes only."""
    with torch.autocast(result.device.type, enabled=False):
        result.backward(gradient, **options)


def unit_gradient(loss: Tensor, images: Tensor, *, again: bool = False) -> Tensor:
    """Length 1 on each tile: extractors' gradients are heavy-tailed, and their scale differs between extractors."""
    with torch.autocast(images.device.type, enabled=False):
        (gradient,) = torch.autograd.grad(loss, images, retain_graph=again)
    return gradient / (torch.linalg.vector_norm(gradient, dim=(1, 2, 3), keepdim=True) + 1e-20)
