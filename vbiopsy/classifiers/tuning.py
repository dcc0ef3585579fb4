"""Fine-tuning a classifier's backbone and head together."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vbiopsy.classifiers.backbones import learning_parameters
from vbiopsy.classifiers.balance import tile_weights
from vbiopsy.classifiers.model import TileClassifier, output_slices
from vbiopsy.classifiers.settings import ClassifierSettings
from vbiopsy.core.device import mixed_precision, repeatable
from vbiopsy.core.errors import InputError
from vbiopsy.core.progress import track
from vbiopsy.histology.tiles import ORIENTATIONS, orient
from vbiopsy.learn.pixels import as_images
from vbiopsy.learn.tile_sets import Tiles, read_batch
from vbiopsy.scoring.labels import Labels

WARMUP_SHARE = 0.1
MAX_GRADIENT_NORM = 1.0


def tune(
    classifier: TileClassifier,
    prepared: Tiles,
    labels: Labels,
    groups: np.ndarray,
    settings: ClassifierSettings,
    random: np.random.Generator,
    epoch_tiles: int,
) -> None:
    """Train in place, in evaluation mode: batch statistics would undo the head that the classifier starts with."""
    weights = tile_weights(labels, groups, settings.balance)
    chances = weights.mean(1)
    steps = math.ceil(settings.epochs * epoch_tiles / settings.batch)
    batches = random.choice(len(prepared), (steps, settings.batch), p=chances)
    spreads = torch.tensor(np.nanstd(labels.values, axis=0), dtype=torch.float32, device=classifier.device)

    parameters = [*learning_parameters(classifier.network, settings), *classifier.head.parameters()]
    for parameter in parameters:
        parameter.requires_grad_(True)
    optimizer = torch.optim.AdamW(parameters, settings.learning_rate, weight_decay=settings.weight_decay)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: _rate(step, steps))
    with torch.enable_grad(), repeatable():
        for rows in track(batches, "Training", steps):
            batch = read_batch(prepared, rows)
            if settings.augment:
                batch = np.stack([orient(tile, int(random.integers(ORIENTATIONS))) for tile in batch])
            with mixed_precision(classifier.device, settings.half_precision):
                outputs = classifier(as_images(batch, classifier.device))
            # A tile is drawn by its mean weight over the targets; this restores its weight for each.
            shares = outputs.new_tensor(weights[rows] / chances[rows, None])
            loss = (_losses(outputs, labels.rows(rows), spreads) * shares).mean()
            if not loss.isfinite():
                raise InputError(f"training diverged at a learning rate of {settings.learning_rate:g}; lower it")
            loss.backward()
            torch.nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
    classifier.requires_grad_(False)


def _rate(step: int, steps: int) -> float:
    return min(1, (step + 1) / (WARMUP_SHARE * steps)) * (1 + math.cos(math.pi * step / steps)) / 2


def _losses(outputs: Tensor, labels: Labels, spreads: Tensor) -> Tensor:
    """[tiles, targets]. A missing label counts as 0 here, and has no weight."""
    values = outputs.new_tensor(labels.values).nan_to_num()
    losses = [
        functional.cross_entropy(outputs[:, own], value.long(), reduction="none")
        if target.classes
        else ((outputs[:, own.start] - value) / spread) ** 2 / 2
        for target, own, value, spread in zip(
            labels.targets, output_slices(labels.targets), values.T, spreads, strict=True
        )
    ]
    return torch.stack(losses, dim=1)
