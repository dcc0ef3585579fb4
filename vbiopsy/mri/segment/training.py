"""Training of vbiopsy's own networks. A step depends only on the seed and its number, so a resumed run is exact."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Generic, TypeVar

import numpy as np
import torch
from monai.networks.nets import DynUNet
from torch import Tensor

from vbiopsy.core.device import training_precision
from vbiopsy.core.errors import InputError
from vbiopsy.learn.learner import Learner, Resume
from vbiopsy.learn.muon import Muon
from vbiopsy.learn.steps import descend
from vbiopsy.mri.segment.anatomy import AnatomyFinder
from vbiopsy.mri.segment.background import channels_in_context
from vbiopsy.mri.segment.close_look import with_first
from vbiopsy.mri.segment.cubes import RIM, SIDE
from vbiopsy.mri.segment.inputs import channels, overview
from vbiopsy.mri.segment.losses import anatomy_loss, close_loss, tumor_loss
from vbiopsy.mri.segment.network import TumorNetwork, logits_of, weights_of
from vbiopsy.mri.segment.patches import Example, cut_overview, cut_patch
from vbiopsy.mri.segment.settings import SegmenterTraining

POOL = 40
"""Studies in memory at once."""
CHECKPOINT_STEPS = 100
_OVERVIEWS = 2
_WARM_UP_STEPS = 50
_CUBES_A_PATCH = 12
_FROZEN_NORM_SHARE = 0.3
_KERNEL_RATE, _KERNEL_DECAY = 0.4, 0.125
_GAIN_RATE = 3.0
"""Rates are in the setting's. Norms and the head set the scale of the logits, and have far to go."""

Item = TypeVar("Item")


@dataclass(frozen=True)
class Stream(Generic[Item]):
    """Endless numbered studies. The oldest of the pool gives way to the next every `steps_a_study` steps."""

    at: Callable[[int], Item]
    steps_a_study: int
    count: int | None = None
    """The numbers start again after this many, if there are no more."""
    crowded: bool = False
    """Whether the studies have many more lesions than patients do."""


def train_anatomy(
    network: TumorNetwork,
    overviews: Stream[np.ndarray],
    settings: SegmenterTraining,
    resume: Resume,
    seed: int,
    device: torch.device,
) -> list[float]:
    """Train that part in place on each overview `with_shares`, and return each step's loss."""
    assert network.anatomy is not None
    learner = _AnatomyLearner(network.anatomy, network.manifest.patch_voxels, overviews, settings, device)
    return learner.run("Training the anatomy network", resume, seed)


def train_tumors(
    network: TumorNetwork,
    volumes: Stream[np.ndarray],
    settings: SegmenterTraining,
    resume: Resume,
    seed: int,
    device: torch.device,
) -> list[float]:
    """Train that part in place on each `training_volume`, as the anatomy network sees it; return each step's loss."""
    find_anatomy = AnatomyFinder(network.manifest, weights_of(network), device)

    def example_at(index: int) -> Example:
        volume = volumes.at(index)
        anatomy = find_anatomy(overview(volume[:3]), mirrors=2)  # fewer than in use, which is quicker
        return Example.of(volume, anatomy, network.manifest.voxel_mm, crowded=volumes.crowded)

    examples = Stream(example_at, volumes.steps_a_study, volumes.count)
    learner = _TumorLearner(network.unet, network.manifest.patch_voxels, examples, settings, device)
    return learner.run("Training the segmenter", resume, seed)


def train_close_look(
    network: TumorNetwork,
    cubes: Stream[list[Example]],
    settings: SegmenterTraining,
    resume: Resume,
    seed: int,
    device: torch.device,
) -> list[float]:
    """Train that part in place on each study's `cube_examples`, and return each step's loss."""
    steps = cubes.steps_a_study * settings.second_look_studies
    settings = settings.model_copy(update={"steps": steps})
    learner = _CloseLearner(network.start_close_look(), SIDE, cubes, settings, device)
    return learner.run("Training the close look", resume, seed)


class _Learner(Learner, Generic[Item]):
    def __init__(
        self, unet: DynUNet, side: int, stream: Stream[Item], settings: SegmenterTraining, device: torch.device
    ) -> None:
        super().__init__(["loss"], settings.steps)
        self.unet, self.side, self.settings, self.stream = unet, side, settings, stream
        self.item_at = lru_cache(POOL)(stream.at)
        unet.to(memory_format=torch.channels_last_3d)
        self.to(device)
        kernels = [weights for weights in unet.parameters() if weights.shape[2:].numel() > 1]
        gains = [weights for weights in unet.parameters() if weights.shape[2:].numel() == 1]
        self.optimizers = (
            Muon(kernels, _KERNEL_RATE * settings.learning_rate, 0.9, _KERNEL_DECAY, training_precision(device)),
            torch.optim.Adam(gains, _GAIN_RATE * settings.learning_rate, betas=(0.9, 0.99)),
        )

    def run(self, title: str, resume: Resume, seed: int) -> list[float]:
        decisive = self.settings.model_dump(include={"batch_size", "learning_rate"})
        history = self.learn(title, decisive, seed, resume, half=True)
        self.unet.eval()
        return history["loss"].tolist()

    def rate(self, step: int) -> float:
        return min((step + 1) / _WARM_UP_STEPS, super().rate(step))

    def learns_norms(self, step: int) -> bool:
        """Batches are small and unlike one another, so the last steps use the statistics that inference will.

        Weights that start trained have learnt to rely on theirs.
        """
        return self.settings.start == "random" and step < (1 - _FROZEN_NORM_SHARE) * self.settings.steps

    def step(self, step: int, rng: np.random.Generator) -> Sequence[Tensor]:
        settings = self.settings
        newest = step // self.stream.steps_a_study + settings.batch_size
        numbers = [index % (self.stream.count or newest) for index in range(max(newest - POOL, 0), newest)]
        with torch.autocast(self.history.device.type, enabled=False):  # other networks help to make an item
            pool = [self.item_at(number) for number in numbers]
        self.unet.train(self.learns_norms(step))
        inputs, loss_of = self.batch(pool, rng)
        logits = logits_of(self.unet, inputs)
        with torch.autocast(logits.device.type, enabled=False):
            loss = loss_of(logits)
            loss.backward()
        torch.nn.utils.clip_grad_norm_(self.unet.parameters(), 1.0)
        for optimizer in self.optimizers:
            descend(optimizer)
        return [loss]

    @abstractmethod
    def batch(self, pool: list[Item], rng: np.random.Generator) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """The channels of some patches, and what gives the loss of their logits."""

    def stacked(self, arrays: Sequence[np.ndarray | float]) -> Tensor:
        return torch.from_numpy(np.array(arrays, np.float32, order="C")).to(self.history.device)

    def cut(self, examples: list[Example], rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
        """A patch of each: its maps, their channels, and the tumor with its weights."""
        patches, signals = map(self.stacked, zip(*(cut_patch(each, self.side, rng) for each in examples), strict=True))
        phases, marks, more = patches.tensor_split([3, 5], dim=1)
        maps, spread = torch.cat([phases, more], dim=1), self.stacked([each.background.spread for each in examples])
        return maps, channels_in_context(maps, signals, spread), marks


def _some_of(pool: list[Item], sizes: list[int], count: int, rng: np.random.Generator) -> list[Item]:
    """Larger views hold more to learn from, so they are cut more often."""
    weights = np.sqrt(sizes)
    return [pool[index] for index in rng.choice(len(pool), count, p=weights / weights.sum())]


class _AnatomyLearner(_Learner[np.ndarray]):
    def batch(self, pool: list[np.ndarray], rng: np.random.Generator) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        chosen = _some_of(pool, [volume.size for volume in pool], _OVERVIEWS, rng)
        patches = self.stacked([cut_overview(volume, self.side, rng) for volume in chosen])
        return channels(patches[:, :3]), lambda logits: anatomy_loss(logits, patches[:, 4:])


class _TumorLearner(_Learner[Example]):
    def batch(self, pool: list[Example], rng: np.random.Generator) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        chosen = _some_of(pool, [example.volume.size for example in pool], self.settings.batch_size, rng)
        _, inputs, marks = self.cut(chosen, rng)
        return inputs, lambda logits: tumor_loss(logits, *marks.split(1, dim=1))


class _CloseLearner(_Learner[list[Example]]):
    def learns_norms(self, step: int) -> bool:
        return False  # it always starts trained

    def batch(self, pool: list[list[Example]], rng: np.random.Generator) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        cubes = [cube for study in pool for cube in study]
        if not cubes:
            raise InputError("the tumor network finds nothing to look closer at; train it for more steps")
        drawn = rng.integers(len(cubes), size=_CUBES_A_PATCH * self.settings.batch_size)
        maps, inputs, marks = self.cut([cubes[index] for index in drawn], rng)
        return inputs, lambda logits: close_loss(_inner(with_first(logits, maps)), *_inner(marks).split(1, dim=1))


def _inner(cubes: Tensor) -> Tensor:
    return cubes[..., RIM:-RIM, RIM:-RIM, RIM:-RIM]
