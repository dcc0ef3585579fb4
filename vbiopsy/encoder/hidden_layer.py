"""Training the hidden layer on the first loss term, from a start at the ridge solution.

With more columns than patients, ridge fits its own rows almost exactly, so the layer learns from ridge's leave-one-out
errors instead. One group of units is trained for each inner fold, all at once. Their held-out rows choose the number
of components, the number of steps and the layer's weight; side by side, the groups are the layer.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch

from vbiopsy.encoder.network import LEAK, Network, Trained
from vbiopsy.encoder.ridge import Ridge, clearly_lower
from vbiopsy.learn.adam import Adam
from vbiopsy.stats.folds import random_folds

INNER_FOLDS = 5
UNITS_A_FOLD = 32
_COMPONENTS = (8, 48)
_LAYER_WEIGHTS = (0.5, 1.0)
_BATCH = 96
_LEARNING_RATE = 0.02
_STEPS_A_CHECK = 10
_MAX_CHECKS = 50
_PATIENCE = 4


@dataclass(frozen=True)
class _Candidate:
    hidden_weight: np.ndarray
    hidden_bias: np.ndarray
    output_weight: np.ndarray
    held_out: np.ndarray
    """Each row's correction, from the group that did not train on it."""
    row_errors: np.ndarray

    @property
    def error(self) -> float:
        return float(self.row_errors.mean())


def train_hidden_layer(
    components: np.ndarray, targets: np.ndarray, persons: np.ndarray, ridge: Ridge, rng: np.random.Generator
) -> Trained:
    unit = ridge.error or 1.0
    errors = (targets - ridge.left_out) / unit
    folds = random_folds(persons, INNER_FOLDS, rng)
    counts = sorted({min(count, components.shape[1]) for count in _COMPONENTS})
    best = min((_train(components[:, :count], errors, folds, rng) for count in counts), key=lambda one: one.error)

    # The best of many checkpoints wins a little by luck, so the layer is used only for a gain beyond its noise.
    weight = unit if clearly_lower(best.row_errors, np.abs(errors).mean(axis=1), persons) else 0.0
    layer = Network(ridge.weights, best.hidden_weight, best.hidden_bias, weight * best.output_weight, ridge.intercept)
    bias = ridge.intercept - layer.hidden(components).mean(axis=0) @ layer.output_weight
    return Trained(replace(layer, output_bias=bias), ridge.left_out + weight * best.held_out)


class _Groups(torch.nn.Module):
    def __init__(self, inputs: int, outputs: int, rng: np.random.Generator) -> None:
        super().__init__()
        shape = INNER_FOLDS, inputs, UNITS_A_FOLD
        self.weight = torch.nn.Parameter(torch.tensor(rng.normal(0, max(inputs, 1) ** -0.5, shape)).float())
        self.bias = torch.nn.Parameter(torch.tensor(rng.normal(0, 0.5, (INNER_FOLDS, 1, UNITS_A_FOLD))).float())
        self.output = torch.nn.Parameter(torch.zeros(INNER_FOLDS, UNITS_A_FOLD, outputs))

    def hidden(self, inputs: torch.Tensor) -> torch.Tensor:
        """[groups, rows, units], centered: L1 would otherwise gain by moving from mean to median, with no signal."""
        active = torch.nn.functional.leaky_relu(inputs @ self.weight + self.bias, LEAK)
        return active - active.mean(dim=1, keepdim=True)


def _train(components: np.ndarray, errors: np.ndarray, folds: np.ndarray, rng: np.random.Generator) -> _Candidate:
    spread = float(components.std()) if components.size else 1.0
    inputs, wanted = torch.tensor(components / spread).float(), torch.tensor(errors).float()
    groups = _Groups(inputs.shape[1], wanted.shape[1], rng)
    optimizer = Adam(list(groups.parameters()), _LEARNING_RATE, weight_decay=0.1)
    own_rows = [np.flatnonzero(folds != fold) for fold in range(INNER_FOLDS)]
    batch = min(_BATCH, *(len(rows) for rows in own_rows))

    def advance() -> _Candidate:
        for _ in range(_STEPS_A_CHECK):
            rows = torch.tensor(np.array([rng.permutation(rows)[:batch] for rows in own_rows]))
            output = groups.hidden(inputs[rows]) @ groups.output
            signs = (output.detach() - wanted[rows]).sign_()
            optimizer.descend(output.flatten() @ signs.flatten())  # its gradient is that of the summed L1
        return _checkpoint(groups, inputs, wanted, folds, spread)

    best, best_check = advance(), 0
    for check in range(1, _MAX_CHECKS):
        latest = advance()
        if latest.error < best.error:
            best, best_check = latest, check
        elif check - best_check >= _PATIENCE:
            break
    return best


@torch.no_grad()
def _checkpoint(
    groups: _Groups, inputs: torch.Tensor, wanted: torch.Tensor, folds: np.ndarray, spread: float
) -> _Candidate:
    held_out = torch.empty_like(wanted)
    for fold, hidden in enumerate(groups.hidden(inputs)):
        rows = torch.tensor(folds == fold)
        held_out[rows] = hidden[rows] @ groups.output[fold]
    row_errors = {weight: (weight * held_out - wanted).abs_().mean(dim=1).numpy() for weight in _LAYER_WEIGHTS}
    weight = min(row_errors, key=lambda weight: row_errors[weight].mean())
    return _Candidate(
        hidden_weight=groups.weight.transpose(0, 1).flatten(1).numpy() / spread,
        hidden_bias=groups.bias.flatten().numpy().copy(),
        output_weight=groups.output.flatten(0, 1).numpy() * (weight / INNER_FOLDS),
        held_out=weight * held_out.numpy(),
        row_errors=row_errors[weight],
    )
