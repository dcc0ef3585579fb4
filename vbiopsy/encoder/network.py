"""The encoder's network: one leaky-ReLU hidden layer, beside a linear path that holds the ridge solution."""

from dataclasses import dataclass

import numpy as np

LEAK = 0.01


@dataclass(frozen=True)
class Network:
    """Each path reads as many leading inputs as its weight has rows."""

    linear: np.ndarray
    hidden_weight: np.ndarray
    hidden_bias: np.ndarray
    output_weight: np.ndarray
    output_bias: np.ndarray

    def hidden(self, inputs: np.ndarray) -> np.ndarray:
        before = inputs[:, : len(self.hidden_weight)] @ self.hidden_weight + self.hidden_bias
        return np.maximum(before, LEAK * before)

    def linear_path(self, inputs: np.ndarray) -> np.ndarray:
        return inputs[:, : len(self.linear)] @ self.linear

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self.linear_path(inputs) + self.hidden(inputs) @ self.output_weight + self.output_bias


@dataclass(frozen=True)
class Trained:
    network: Network
    left_out: np.ndarray
    """Each training row, as predicted by weights that were not fitted to it."""
