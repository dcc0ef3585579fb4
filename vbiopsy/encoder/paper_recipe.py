"""The published encoder and optimizer, unchanged: a random start, five epochs, batches in a fixed order."""

import numpy as np
import torch

from vbiopsy.encoder.hidden_layer import INNER_FOLDS
from vbiopsy.encoder.network import LEAK, Network
from vbiopsy.encoder.second_term import BATCH, second_term
from vbiopsy.learn.seeding import seeded
from vbiopsy.packs.pack import Pack
from vbiopsy.stats.folds import random_folds

HIDDEN_UNITS = 768
EPOCHS = 5
LEARNING_RATE = 1e-4
WEIGHT_DECAY = 1e-6


def train_as_published(
    inputs: np.ndarray, targets: np.ndarray, seed: int, pack: Pack | None = None, generator_weight: float = 1.0
) -> Network:
    with seeded(seed):
        hidden, output = torch.nn.Linear(inputs.shape[1], HIDDEN_UNITS), torch.nn.Linear(HIDDEN_UNITS, targets.shape[1])
    layers = torch.nn.Sequential(hidden, torch.nn.LeakyReLU(LEAK), output)
    optimizer = torch.optim.Adam(layers.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
    given, wanted = torch.tensor(inputs).float(), torch.tensor(targets).float()
    for rows in np.array_split(np.arange(len(given)), max(len(given) // BATCH, 1)) * EPOCHS:
        predicted = layers(given[rows])
        loss = (predicted - wanted[rows]).abs().mean()
        if pack is not None:
            loss = loss + generator_weight * second_term(pack, predicted, wanted[rows]).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    weights = (parameter.detach().numpy().T for parameter in layers.parameters())
    return Network(np.empty((0, targets.shape[1])), *weights)


def left_out_as_published(inputs: np.ndarray, targets: np.ndarray, persons: np.ndarray, seed: int) -> np.ndarray:
    """Predictions from inner folds, for the intervals. They skip the second term, which would cost five times over."""
    folds = random_folds(persons, INNER_FOLDS, np.random.default_rng(seed))
    predicted = np.empty_like(targets)
    for fold in range(INNER_FOLDS):
        rows = folds == fold
        predicted[rows] = train_as_published(inputs[~rows], targets[~rows], seed).predict(inputs[rows])
    return predicted
