"""One group of hidden units for each inner fold, trained side by side.

They are too small to need torch, whose import would take longer than their training.
"""

import numpy as np

from vbiopsy.encoder.network import LEAK

UNITS = 32
RATE, WEIGHT_DECAY = 0.02, 0.1
_MEAN_MEMORY, _SQUARE_MEMORY, _EPSILON = 0.9, 0.999, 1e-8


class UnitGroups:
    """Inputs are float32, and either [rows, inputs] for all groups or [groups, rows, inputs]."""

    def __init__(self, groups: int, inputs: int, outputs: int, rng: np.random.Generator) -> None:
        self.weight = rng.normal(0, max(inputs, 1) ** -0.5, (groups, inputs, UNITS)).astype(np.float32)
        self.bias = rng.normal(0, 0.5, (groups, 1, UNITS)).astype(np.float32)
        self.output = np.zeros((groups, UNITS, outputs), np.float32)
        self._moments = [np.zeros((2, *each.shape), np.float32) for each in (self.weight, self.bias, self.output)]
        self._steps = 0

    def hidden(self, inputs: np.ndarray) -> np.ndarray:
        """[groups, rows, units]"""
        return self._hidden_and_slopes(inputs)[0]

    def descend(self, inputs: np.ndarray, wanted: np.ndarray) -> None:
        """One step of AdamW on the summed L1."""
        hidden, slopes = self._hidden_and_slopes(inputs)
        signs = np.sign(hidden @ self.output - wanted)
        at_units = slopes * _centered(signs @ self.output.swapaxes(1, 2))
        gradients = inputs.swapaxes(1, 2) @ at_units, at_units.sum(axis=1, keepdims=True), hidden.swapaxes(1, 2) @ signs

        self._steps += 1
        rate = RATE / (1 - _MEAN_MEMORY**self._steps)
        warmth = 1 - _SQUARE_MEMORY**self._steps
        learnt = self.weight, self.bias, self.output
        for weights, gradient, (mean, square) in zip(learnt, gradients, self._moments, strict=True):
            mean += (1 - _MEAN_MEMORY) * (gradient - mean)
            square += (1 - _SQUARE_MEMORY) * (gradient**2 - square)
            weights *= 1 - RATE * WEIGHT_DECAY
            weights -= rate * mean / (np.sqrt(square / warmth) + _EPSILON)

    def _hidden_and_slopes(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        before = inputs @ self.weight + self.bias
        slopes = np.where(before > 0, np.float32(1), np.float32(LEAK))
        return _centered(slopes * before), slopes


def _centered(values: np.ndarray) -> np.ndarray:
    """Over the rows. L1 would otherwise gain by moving from mean to median, with no signal."""
    return values - values.mean(axis=1, keepdims=True)
