"""Random choices whose breadth can be turned down."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Draws:
    rng: np.random.Generator
    spread: float = 1.0
    """1 uses the whole of every range. Less keeps to that share about its middle, and nothing rare happens."""

    def between(self, low: float, high: float) -> float:
        return (low + high) / 2 + self.spread * (high - low) * (self.rng.random() - 0.5)

    def factor(self, low: float, high: float) -> float:
        """Uniform on a log scale."""
        return math.exp(self.between(math.log(low), math.log(high)))

    def count(self, low: int, high: int) -> int:
        return round(self.between(low - 0.49, high + 0.49))

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability if self.spread == 1 else probability > 0.5

    def sometimes(self, probability: float, low: float, high: float, otherwise: float = 0.0) -> float:
        """A value from the range in that share of studies. With less than the whole spread, it is never drawn."""
        return self.between(low, high) if self.spread == 1 and self.chance(probability) else otherwise

    def point(self, *ranges: tuple[float, float]) -> np.ndarray:
        return np.array([self.between(low, high) for low, high in ranges])
