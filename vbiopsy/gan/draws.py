"""Random numbers that belong to tiles, so that they do not depend on how a batch is split."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Draws:
    """One stream for each tile. Results are [tiles, *shape], on the streams' device."""

    streams: tuple[torch.Generator, ...]

    @classmethod
    def seeded(cls, seeds: Iterable[int], device: torch.device | str = "cpu") -> "Draws":
        return cls(tuple(torch.Generator(device).manual_seed(int(seed)) for seed in seeds))

    def first(self, count: int) -> "Draws":
        return Draws(self.streams[:count])

    def normal(self, *shape: int) -> Tensor:
        return torch.stack([torch.randn(shape, generator=stream, device=stream.device) for stream in self.streams])

    def uniform(self, *shape: int) -> Tensor:
        return torch.stack([torch.rand(shape, generator=stream, device=stream.device) for stream in self.streams])
