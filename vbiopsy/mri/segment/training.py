"""Training of vbiopsy's own network. A step depends only on the seed and its number, so a resumed run is exact."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import torch
from monai.losses import DiceLoss

from vbiopsy.learn.learner import Learner, Resume
from vbiopsy.learn.muon import Muon
from vbiopsy.learn.steps import descend
from vbiopsy.mri.segment.network import TumorNetwork
from vbiopsy.mri.segment.patches import Example, cut_patch
from vbiopsy.mri.segment.settings import SegmenterTraining

POOL = 40
"""Studies in memory at once."""
CHECKPOINT_STEPS = 100
_WARM_UP_STEPS = 50
_DECAY_SHARE = 0.4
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
    """
    network.to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    learner = _Learner(network, volume_at, settings, steps_a_study).to(device)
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
    ) -> None:
        super().__init__(["loss"], settings.steps)
        self.network, self.settings, self.steps_a_study = network, settings, steps_a_study
        self.example_at = lru_cache(POOL)(lambda index: Example.of(volume_at(index)))
        kernels = [weights for weights in network.parameters() if weights.shape[2:].numel() > 1]
        gains = [weights for weights in network.parameters() if weights.shape[2:].numel() == 1]
        self.optimizers = (
            Muon(kernels, _KERNEL_RATE * settings.learning_rate, 0.9, _KERNEL_DECAY, torch.float32),
            torch.optim.Adam(gains, _GAIN_RATE * settings.learning_rate, betas=(0.9, 0.99)),
        )

    def rate(self, step: int) -> float:
        return min((step + 1) / _WARM_UP_STEPS, 1, (1 - step / self.settings.steps) / _DECAY_SHARE)

    def step(self, step: int, rng: np.random.Generator) -> Sequence[torch.Tensor]:
        network, settings = self.network, self.settings
        newest = step // self.steps_a_study + settings.batch_size
        pool = [self.example_at(index) for index in range(max(newest - POOL, 0), newest)]
        patches = _batch(pool, settings.batch_size, network.manifest.patch_voxels, rng)
        batch = torch.from_numpy(patches).to(self.history.device)
        # Batches are small and unlike one another, so the last steps use the statistics that inference will.
        network.train(step < (1 - _FROZEN_NORM_SHARE) * settings.steps)
        logits = network(batch[:, :3])
        with torch.autocast(batch.device.type, enabled=False):
            loss = _loss(logits, batch[:, 3:])
            loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimizer in self.optimizers:
            descend(optimizer)
        return [loss]


def _loss(logits: torch.Tensor, tumor: torch.Tensor) -> torch.Tensor:
    """Dice, plus cross-entropy relative to the tumor's size: a small lesion that is missed still pulls hard."""
    dice = DiceLoss(sigmoid=True, smooth_nr=12, smooth_dr=12)(logits, tumor)
    entropy = torch.nn.functional.binary_cross_entropy_with_logits(logits, tumor, reduction="none")
    return dice + 0.5 * (entropy.flatten(1).sum(dim=1) / (tumor.flatten(1).sum(dim=1) + 200)).mean()


def _batch(pool: list[Example], size: int, side: int, rng: np.random.Generator) -> np.ndarray:
    # Larger views hold more that could be mistaken for tumor, so they are cut more often.
    weights = np.cbrt([example.volume.size for example in pool])
    chosen = rng.choice(len(pool), size, p=weights / weights.sum())
    return np.stack([cut_patch(pool[index], side, rng) for index in chosen])
