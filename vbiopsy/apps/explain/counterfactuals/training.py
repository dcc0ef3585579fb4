"""Training the mapper on drawn tiles. It needs no labels: the model's own calls are what it learns to flip."""

import copy
import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from timm.models import ResNet
from torch import Tensor
from torch.nn import functional

from vbiopsy.apps.explain.counterfactuals.mapper import Mapper, MapperSpec, generator_digest
from vbiopsy.apps.explain.counterfactuals.pairing import fingerprint
from vbiopsy.apps.explain.counterfactuals.settings import MapperTraining
from vbiopsy.apps.explain.methods.drawing import as_saved, in_batches
from vbiopsy.apps.explain.methods.predictors import Predictor
from vbiopsy.core.device import mixed_precision, training_precision
from vbiopsy.core.errors import InputError
from vbiopsy.core.progress import track
from vbiopsy.gan.perceptual import Lpips
from vbiopsy.gan.recipe import backward
from vbiopsy.histology.tiles import ORIENTATIONS
from vbiopsy.learn.learner import Learner, Resume
from vbiopsy.learn.seeding import seeded
from vbiopsy.learn.steps import descend

LEAST_ON_A_SIDE = 4
MOST_INPUT_PX = 256
CHECKPOINT_STEPS = 100
MARGIN = 2.0
"""In log-odds. Without it an edit ends just across the threshold, where it is hard to see."""
_TILES_FOR_LPIPS_UNIT = 16


@dataclass(frozen=True)
class FittedMapper:
    mapper: Mapper
    history: pd.DataFrame
    """`classifier, lpips, cycle, flipped`: each step's unweighted losses, and its share of calls flipped."""


def fit_mapper(
    predictor: Predictor,
    features: np.ndarray,
    trunk: ResNet,
    lpips: Lpips,
    settings: MapperTraining,
    seed: int,
    checkpoints: Path | None = None,
) -> FittedMapper:
    """`features` [n, d] are of real tiles, and `trunk` is the pretrained ResNet that the mapper starts from.

    The folder `checkpoints` keeps the last state, so that a repeated call has nothing left to train.
    """
    device = predictor.pack.device
    half = settings.half_precision
    vectors = torch.tensor(features, dtype=torch.float32, device=device)
    with torch.no_grad(), mixed_precision(device, half):
        frozen = _Frozen(predictor, lpips.to(device), half)
        outputs = frozen.drawn_outputs(features)
        frozen.calibrate(vectors[np.random.default_rng(seed).permutation(len(vectors))[:_TILES_FOR_LPIPS_UNIT]])
    mapper = _new_mapper(predictor, trunk, outputs, seed)
    high = outputs > mapper.spec.threshold
    if min(high.sum(), (~high).sum()) < LEAST_ON_A_SIDE:
        raise InputError(
            f"of the {len(high)} tiles as redrawn, the model calls {high.sum()} {predictor.label}, and a mapper needs "
            f"{LEAST_ON_A_SIDE} on each side; give tiles of both classes, and a pack that draws this tissue"
        )
    _start_at_mean_difference(mapper, predictor.pack.generator.styles(vectors)[:, 0], high)
    identity = [mapper.spec.model_dump(), hashlib.sha256(features.tobytes() + outputs.tobytes()).hexdigest()]
    resume = Resume(checkpoints, "mapper", identity, CHECKPOINT_STEPS) if checkpoints else None
    learner = _Learner(mapper, frozen, vectors, high, settings).to(device)
    history = learner.learn("Training the mapper", settings.model_dump(), seed, resume, half=half)
    return FittedMapper(mapper.requires_grad_(False).eval(), history)


class _Frozen:
    """The networks that do not learn: the generator, the model and that of LPIPS."""

    def __init__(self, predictor: Predictor, lpips: Lpips, half: bool) -> None:
        self.predictor, self._lpips, self._unrelated_lpips = predictor, lpips, 1.0
        self._generator = copy.copy(predictor.pack.generator)  # shares the weights, and leaves others' precision alone
        self._generator.precision = training_precision(predictor.pack.device, half)

    def draw(self, vectors: Tensor, offset: Tensor | float = 0.0) -> Tensor:
        with torch.autocast(vectors.device.type, enabled=False):
            return as_saved(self._generator.synthesize(vectors, self._generator.styles(vectors) + offset))

    def drawn_outputs(self, features: np.ndarray) -> np.ndarray:
        batches = track(list(in_batches(self.predictor.pack, features)), "Scoring the redrawn tiles")
        outputs = torch.cat([self.predictor.output(self.draw(vectors)) for (vectors,) in batches]).float()
        if not outputs.isfinite().all():
            raise InputError(f"{self.predictor.name} is not a finite number on some drawn tiles; check the model")
        return outputs.cpu().numpy()

    def calibrate(self, vectors: Tensor) -> None:
        """LPIPS has another scale on every network, so it is counted in its distance between unrelated tiles."""
        maps = self._lpips.maps(self.draw(vectors))
        self._unrelated_lpips = float(self._lpips.between(maps, [each.roll(1, 0) for each in maps]).mean())

    def lpips(self, first: Tensor, second: Tensor) -> Tensor:
        return self._lpips(first, second).mean() / self._unrelated_lpips


class _Learner(Learner):
    def __init__(
        self, mapper: Mapper, frozen: _Frozen, vectors: Tensor, high: np.ndarray, settings: MapperTraining
    ) -> None:
        super().__init__(("classifier", "lpips", "cycle", "flipped"), settings.steps)
        self.mapper, self.frozen, self.vectors, self.high, self.settings = mapper, frozen, vectors, high, settings
        mapper.norms.train()  # the trunk keeps its pretrained statistics
        heads = [parameter for name, parameter in mapper.named_parameters() if not name.startswith("trunk.")]
        self.optimizers = (
            torch.optim.Adam(heads, settings.learning_rate, fused=True),
            torch.optim.Adam(mapper.trunk.parameters(), settings.learning_rate / 10, fused=True),
        )

    def step(self, step: int, rng: np.random.Generator) -> Sequence[Tensor]:
        mapper, frozen, settings = self.mapper, self.frozen, self.settings
        wanted_high = (np.arange(settings.batch) + step) % 2 == 1
        vectors = self.vectors[[rng.choice(np.flatnonzero(self.high != side)) for side in wanted_high]]
        signal, source = vectors.new_tensor(2.0 * wanted_high - 1), frozen.draw(vectors)
        offset = mapper(source, signal)
        edited = frozen.draw(vectors, offset)

        # Tissue has no up or down, but a pattern that merely fools the model does.
        turns = int(rng.integers(ORIENTATIONS))
        outputs = frozen.predictor.output((edited.mT if turns >= 4 else edited).rot90(turns, (2, 3))).float()
        if not outputs.requires_grad:
            raise InputError(f"{frozen.predictor.name} has no gradient; take no_grad and detach out of the model")
        lead = signal * (outputs - mapper.spec.threshold) / mapper.spec.unit
        classifier, lpips = functional.softplus(MARGIN - lead).mean(), frozen.lpips(source, edited)
        # Detached, so that the mapper cannot hide a note of its offset in the tile.
        cycle = (offset + mapper(edited.detach(), -signal)).square().sum(2).mean() / mapper.basis.square().sum()

        loss = classifier + settings.lpips_weight * lpips + settings.cycle_weight * cycle
        backward(loss, inputs=list(mapper.parameters()))
        for optimizer in self.optimizers:
            descend(optimizer)
        return classifier, lpips, cycle, (lead > 0).float().mean()


def _new_mapper(predictor: Predictor, trunk: ResNet, outputs: np.ndarray, seed: int) -> Mapper:
    pack = predictor.pack
    stages: list[Any] = [trunk.layer1, trunk.layer2, trunk.layer3, trunk.layer4]
    spec = MapperSpec(
        pack=pack.name,
        generator_digest=generator_digest(pack),
        score=predictor.name,
        threshold=0.0 if predictor.probability else float(np.median(outputs)),
        unit=1.0 if predictor.probability else float(outputs.std()) / 2 or 1.0,
        input_px=min(max(pack.space.tile_px // 2, 32), MOST_INPUT_PX),
        blocks=tuple(len(stage) for stage in stages),
        widths=tuple(stage[-1].conv2.out_channels for stage in stages),
        style_dim=pack.generator.architecture.style_dim,
        slots=pack.generator.slots,
        fingerprint=fingerprint(predictor),
    )
    with seeded(seed):
        mapper = Mapper(spec)
    weights = dict(trunk.state_dict())
    weights["conv1.weight"] = torch.cat([weights["conv1.weight"], weights["conv1.weight"].mean(1, keepdim=True)], dim=1)
    mapper.trunk.load_state_dict(weights)
    return mapper.to(pack.device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def _start_at_mean_difference(mapper: Mapper, styles: Tensor, high: np.ndarray) -> None:
    """Before any step, the offset is the difference between the mean styles of the two calls."""
    coordinates, spreads, axes = torch.linalg.svd(styles - styles.mean(0), full_matrices=False)
    rank, root, side = len(spreads), math.sqrt(len(styles)), torch.from_numpy(high).to(styles.device)
    mapper.basis[:rank] = spreads[:, None] * axes / root
    mapper.shared.data[:, :rank] = root * (coordinates[side].mean(0) - coordinates[~side].mean(0))
