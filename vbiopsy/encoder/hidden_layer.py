"""Training the hidden layer on the first loss term, from a start at the ridge solution.

With more columns than patients, ridge fits its own rows almost exactly, so the layer learns from ridge's leave-one-out
errors instead. One group of units is trained for each inner fold, all at once. Their held-out rows choose the number
of components, the number of steps and the layer's weight; side by side, the groups are the layer.
"""

from dataclasses import dataclass, replace

import numpy as np

from vbiopsy.encoder.network import Network, Trained
from vbiopsy.encoder.ridge import Ridge, clearly_lower
from vbiopsy.encoder.unit_groups import UnitGroups
from vbiopsy.stats.folds import random_folds

INNER_FOLDS = 5
_COMPONENTS = (8, 48)
_LAYER_WEIGHTS = (0.5, 1.0)
_BATCH = 96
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


def _train(components: np.ndarray, errors: np.ndarray, folds: np.ndarray, rng: np.random.Generator) -> _Candidate:
    spread = float(components.std()) if components.size else 1.0
    inputs, wanted = (components / spread).astype(np.float32), errors.astype(np.float32)
    groups = UnitGroups(INNER_FOLDS, inputs.shape[1], wanted.shape[1], rng)
    own_rows = [np.flatnonzero(folds != fold) for fold in range(INNER_FOLDS)]
    batch = min(_BATCH, *(len(rows) for rows in own_rows))

    def advance() -> _Candidate:
        for _ in range(_STEPS_A_CHECK):
            rows = np.array([rng.permutation(rows)[:batch] for rows in own_rows])
            groups.descend(inputs[rows], wanted[rows])
        return _checkpoint(groups, inputs, wanted, folds, spread)

    best, best_check = advance(), 0
    for check in range(1, _MAX_CHECKS):
        latest = advance()
        if latest.error < best.error:
            best, best_check = latest, check
        elif check - best_check >= _PATIENCE:
            break
    return best


def _checkpoint(
    groups: UnitGroups, inputs: np.ndarray, wanted: np.ndarray, folds: np.ndarray, spread: float
) -> _Candidate:
    held_out = np.empty_like(wanted)
    for fold, hidden in enumerate(groups.hidden(inputs)):
        rows = folds == fold
        held_out[rows] = hidden[rows] @ groups.output[fold]
    row_errors = {weight: np.abs(weight * held_out - wanted).mean(axis=1) for weight in _LAYER_WEIGHTS}
    weight = min(row_errors, key=lambda weight: row_errors[weight].mean())
    return _Candidate(
        hidden_weight=np.concatenate(groups.weight, axis=1) / spread,
        hidden_bias=groups.bias.flatten(),
        output_weight=np.concatenate(groups.output) * (weight / INNER_FOLDS),
        held_out=weight * held_out,
        row_errors=row_errors[weight],
    )
