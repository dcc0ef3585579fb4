"""Fitting the second look to a finished U-Net's answers on studies that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn import functional

from vbiopsy.learn.learner import Learner
from vbiopsy.learn.seeding import seeded
from vbiopsy.learn.steps import descend
from vbiopsy.mri.segment.clues import COUNT, CROWDING, OF_THE_STUDY, Clues
from vbiopsy.mri.segment.patches import lesion_weights
from vbiopsy.mri.segment.second_look import SecondLook

_STEPS_A_STUDY, _STUDIES_A_STEP = 2, 32
_VOXELS_KEPT, _VOXELS_A_STEP = 4096, 256
_RATE, _WEIGHT_DECAY, _WARM_UP_STEPS = 0.004, 0.5, 30
_JITTER, _STUDY_JITTER = 0.2, 0.5
"""In standard deviations. Without it, a study would be known by its background and learnt by heart."""
_PEAK_WEIGHT = 0.3


@dataclass(frozen=True, eq=False)
class Lesson:
    """A sample of one study's clues."""

    rows: np.ndarray
    """[voxels, COUNT + 3]: the clues, the share that is tumor, the weight near a lesion, and the voxels stood for."""

    @classmethod
    def of(cls, clues: np.ndarray, tumor: np.ndarray, near_lesion: np.ndarray, rng: np.random.Generator) -> "Lesson":
        # Lone peaks are few voxels and decide much, so they are drawn more often.
        chances = (expit(clues[:, 0].astype(float)) + 0.02) / (np.exp(clues[:, CROWDING]) + 0.05)
        chances /= chances.sum()
        drawn = chances.cumsum().searchsorted(_evenly(_VOXELS_KEPT, rng)).clip(max=len(chances) - 1)
        rows = np.column_stack([clues, tumor, near_lesion, 1 / (_VOXELS_KEPT * chances)])
        return cls(rows[drawn].astype(np.float32))

    @classmethod
    def of_study(cls, clues: Clues, tumor: np.ndarray, rng: np.random.Generator) -> "Lesson":
        """`tumor` is the share of each voxel, on the grid of the clues."""
        return cls.of(clues.values, tumor[clues.voxels], lesion_weights(tumor)[clues.voxels], rng)

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        rows = self.rows[(_evenly(_VOXELS_A_STEP, rng) * _VOXELS_KEPT).astype(int)]
        rows[:, -1] *= _VOXELS_KEPT / _VOXELS_A_STEP
        return rows


def _evenly(count: int, rng: np.random.Generator) -> np.ndarray:
    return (np.arange(count) + rng.random()) / count


def train_second_look(lessons: Sequence[Lesson], seed: int) -> SecondLook:
    learner = _Learner(lessons, seed)
    learner.learn("Training the second look", {}, seed, None)
    return learner.network.eval()


class _Learner(Learner):
    def __init__(self, lessons: Sequence[Lesson], seed: int) -> None:
        super().__init__(["loss"], _STEPS_A_STUDY * len(lessons))
        self.lessons = lessons
        with seeded(seed):
            self.network = SecondLook()
        clues = torch.from_numpy(np.concatenate([lesson.rows[::64, :COUNT] for lesson in lessons]))
        self.network.mean.copy_(clues.mean(dim=0))
        self.network.scale.copy_(clues.std(dim=0) + 1e-3)
        jitter = np.full(COUNT, _JITTER, np.float32)
        jitter[OF_THE_STUDY] = _STUDY_JITTER
        jitter[:2] = 0  # the U-Net's own answer
        self.jitter = jitter * self.network.scale.numpy()
        self.optimizers = (torch.optim.AdamW(self.network.parameters(), _RATE, weight_decay=_WEIGHT_DECAY),)

    def rate(self, step: int) -> float:
        return min((step + 1) / _WARM_UP_STEPS, super().rate(step))

    def step(self, step: int, rng: np.random.Generator) -> Sequence[Tensor]:
        rows = np.stack(
            [self.lessons[index].sample(rng) for index in rng.integers(len(self.lessons), size=_STUDIES_A_STEP)]
        )
        rows[..., :COUNT] += self.jitter * rng.standard_normal((len(rows), 1, COUNT), np.float32)
        clues, rest = torch.from_numpy(rows).tensor_split([COUNT], dim=2)
        tumor, near_lesion, counts = rest.unbind(dim=2)
        loss = _loss(self.network(clues, counts), tumor, near_lesion, counts)
        loss.backward()
        descend(self.optimizers[0])
        return [loss]


def _loss(logits: Tensor, tumor: Tensor, near_lesion: Tensor, counts: Tensor) -> Tensor:
    """As the U-Net's, but over a whole study, whose surest false voxel and surest true one count apart."""
    elsewhere, inside = near_lesion == 0, tumor > 0.5
    weights = (near_lesion + elsewhere) * counts
    found = logits.sigmoid()
    dice = 1 - (2 * (counts * found * tumor).sum(dim=1) + 12) / ((counts * (found + tumor)).sum(dim=1) + 12)
    entropy = (weights * functional.binary_cross_entropy_with_logits(logits, tumor, reduction="none")).sum(dim=1)
    at_stake = (weights * torch.maximum(tumor, found.detach())).sum(dim=1)
    false_peak, true_peak = (logits.masked_fill(~where, -30).amax(dim=1) for where in (elsewhere, inside))
    peaks = functional.softplus(false_peak) + inside.any(dim=1) * functional.softplus(-true_peak)
    return (dice + entropy / (at_stake + 400) + _PEAK_WEIGHT * peaks).mean()
