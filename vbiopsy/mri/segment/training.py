"""Training of vbiopsy's own network. A step depends only on the seed and its number, so a resumed run is exact."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import torch
from monai.losses import DiceLoss
from torch.nn import functional

from vbiopsy.core.device import training_precision
from vbiopsy.learn.learner import Learner, Resume
from vbiopsy.learn.muon import Muon
from vbiopsy.learn.steps import descend
from vbiopsy.mri.segment.network import TumorNetwork
from vbiopsy.mri.segment.patches import Example, cut_overview, cut_patch
from vbiopsy.mri.segment.settings import SegmenterTraining

POOL = 40
"""Studies in memory at once."""
CHECKPOINT_STEPS = 100
_OVERVIEWS = 2
_PEAK_CELL, _PEAK_WEIGHT = 8, 3.0
_WARM_UP_STEPS = 50
_DECAY_SHARE = 0.5
_FROZEN_NORM_SHARE = 0.3
_KERNEL_RATE, _KERNEL_DECAY = 0.4, 0.125
_GAIN_RATE = 3.0
"""Rates are in the setting's. Norms and the head set the scale of the logits, and have far to go."""


def train_network(
    network: TumorNetwork,
    volume_at: Callable[[int], np.ndarray],
    settings: SegmenterTraining,
    resume: Resume,
    *,
    steps_a_study: int,
    seed: int,
    device: torch.device,
) -> list[float]:
    """Train in place on an endless sequence of training volumes, and return each step's loss.

    Patches come from a pool of volumes, whose oldest gives way to the next every `steps_a_study` steps.
    The anatomy learns only from volumes that hold regions.
    """
    network.to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    learner = _Learner(network, volume_at, settings, steps_a_study, training_precision(device)).to(device)
    decisive = settings.model_dump(include={"batch_size", "learning_rate"})
    history = learner.learn("Training the segmenter", decisive, seed, resume, half=True)
    network.eval()
    return history["loss"].tolist()


class _Learner(Learner):
    def __init__(
        self,
        network: TumorNetwork,
        volume_at: Callable[[int], np.ndarray],
        settings: SegmenterTraining,
        steps_a_study: int,
        precision: torch.dtype,
    ) -> None:
        super().__init__(["loss"], settings.steps)
        self.network, self.settings, self.steps_a_study = network, settings, steps_a_study
        self.example_at = lru_cache(POOL)(lambda index: Example.of(volume_at(index)))
        self.learns_anatomy = network.anatomy is not None and self.example_at(0).overview is not None
        learnt = list((network if self.learns_anatomy else network.unet).parameters())
        kernels = [weights for weights in learnt if weights.shape[2:].numel() > 1]
        gains = [weights for weights in learnt if weights.shape[2:].numel() == 1]
        self.optimizers = (
            Muon(kernels, _KERNEL_RATE * settings.learning_rate, 0.9, _KERNEL_DECAY, precision),
            torch.optim.Adam(gains, _GAIN_RATE * settings.learning_rate, betas=(0.9, 0.99)),
        )

    def rate(self, step: int) -> float:
        return min((step + 1) / _WARM_UP_STEPS, 1, (1 - step / self.settings.steps) / _DECAY_SHARE)

    def step(self, step: int, rng: np.random.Generator) -> Sequence[torch.Tensor]:
        network, settings = self.network, self.settings
        newest = step // self.steps_a_study + settings.batch_size
        pool = [self.example_at(index) for index in range(max(newest - POOL, 0), newest)]
        # Batches are small and unlike one another, so the last steps use the statistics that inference will.
        # The bundled weights have learnt to rely on theirs.
        network.train(settings.start == "random" and step < (1 - _FROZEN_NORM_SHARE) * settings.steps)
        batch = self._batch(pool, settings.batch_size, cut_patch, rng)
        loss = _backward(network.unet, _loss, network(batch[:, :3]), batch[:, 3:])
        if self.learns_anatomy:
            assert network.anatomy is not None
            batch = self._batch(pool, _OVERVIEWS, cut_overview, rng)
            loss += _backward(network.anatomy, _region_loss, network.regions(batch[:, :3]), batch[:, 4:])
        for optimizer in self.optimizers:
            descend(optimizer)
        return [loss]

    def _batch(
        self,
        pool: list[Example],
        size: int,
        cut: Callable[[Example, int, np.random.Generator], np.ndarray],
        rng: np.random.Generator,
    ) -> torch.Tensor:
        # Larger views hold more to learn from, so they are cut more often.
        weights = np.sqrt([example.volume.size for example in pool])
        chosen = rng.choice(len(pool), size, p=weights / weights.sum())
        patches = np.stack([cut(pool[index], self.network.manifest.patch_voxels, rng) for index in chosen])
        return torch.from_numpy(patches).to(self.history.device)


def _backward(
    part: torch.nn.Module,
    loss_of: Callable[[torch.Tensor, torch.Tensor], torch.Tensor],
    logits: torch.Tensor,
    targets: torch.Tensor,
) -> torch.Tensor:
    with torch.autocast(logits.device.type, enabled=False):
        loss = loss_of(logits, targets)
        loss.backward()
    torch.nn.utils.clip_grad_norm_(part.parameters(), 1.0)
    return loss.detach()


def _loss(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Dice, plus cross-entropy in which small lesions weigh more, plus the surest false peaks.

    One false peak can take the tumor's place, however few voxels it has.
    """
    tumor, near_lesion = targets.split(1, dim=1)
    elsewhere = near_lesion == 0
    weights = near_lesion + elsewhere
    dice = DiceLoss(sigmoid=True, smooth_nr=12, smooth_dr=12)(logits, tumor)
    entropy = functional.binary_cross_entropy_with_logits(logits, tumor, weights, reduction="none")
    peaks = functional.softplus(functional.max_pool3d(logits.masked_fill(~elsewhere, -30), _PEAK_CELL))
    errors = entropy.flatten(1).sum(dim=1) + _PEAK_WEIGHT * peaks.flatten(1).sum(dim=1)
    # Over all that is or seems to be tumor: over the tumor alone, marking a large one would be the greater risk.
    at_stake = weights * torch.maximum(tumor, logits.detach().sigmoid())
    return dice + (errors / (at_stake.flatten(1).sum(dim=1) + 400)).mean()


def _region_loss(logits: torch.Tensor, tissue: torch.Tensor) -> torch.Tensor:
    air = 1 - tissue.sum(dim=1, keepdim=True)
    return functional.cross_entropy(logits, torch.cat([air, tissue], dim=1))
