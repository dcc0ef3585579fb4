"""The two kinds of training that teach a generator glands: a sketcher's flow, and whole tiles under a teacher."""

import copy
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
import torch
from pancancer.bank import Bank
from torch import Tensor, nn

from vbiopsy.apps.generator.fit import copy_for_training
from vbiopsy.core.device import mixed_precision, training_precision
from vbiopsy.gan import thumbnail
from vbiopsy.gan.critic import Critic, color_distance, texture_distance
from vbiopsy.gan.recipe import unit_gradient
from vbiopsy.gan.sketching import recipe
from vbiopsy.gan.sketching.generator import SketchingGenerator
from vbiopsy.gan.sketching.painter import GRAIN_MAPS
from vbiopsy.gan.sketching.sketcher import EARLY_BIAS, REDUCTION, Sketcher, roughly, sketches_of
from vbiopsy.histology.extractors import Extractor
from vbiopsy.learn.learner import Learner
from vbiopsy.learn.seeding import seeded
from vbiopsy.learn.steps import descend, follow

WARM_UP_SHARE, DECAY_SHARE = 0.01, 0.7
AVERAGE_RATE = 0.004
DRAWS_A_TILE = 4
ROUGH_SHARE = 0.08
"""Of the sketcher's lessons, which have only the style's first few components."""
CRITIC_RATE, FOLLOWER_RATE, PAINTER_RATES = 0.001, 2e-4, (0.002, 0.0003)
CRITIC_SHARE = 0.6
"""The length of the critic's gradient on a tile, where that of the features is 1."""
TEACHER_SHARE = 1.25
"""The length of the teacher's gradient on a sketch, where that which the painter passes back is 1."""
FROM_ROUGH, ROUGH_UNTIL, FROM_NOVICE = 0.6, 0.4, 1.2
"""How far the teacher is led away from the rough style, early in the flow, and from a novice (Karras et al., 2024)."""


@dataclass(frozen=True)
class Stage:
    steps: int
    batch: int
    rate: float
    """The sketcher's learning rate."""


class _Stage(Learner):
    def __init__(
        self, losses: Sequence[str], generator: SketchingGenerator, extractor: Extractor, bank: Bank, stage: Stage
    ) -> None:
        super().__init__(losses, stage.steps)
        self.bank, self.batch, self.device = bank, stage.batch, bank.crops.device
        self.precision = training_precision(self.device)
        self.generator = generator
        self.extract = copy_for_training(extractor, self.precision, self.device).forward

    @abstractmethod
    def update(self) -> Sequence[Tensor]:
        """Update the networks once, and give the losses."""

    def step(self, step: int, rng: np.random.Generator) -> Sequence[Tensor]:
        with seeded(seed := int(rng.integers(2**63))):
            torch.cuda.manual_seed(seed)
            return self.update()

    def computing(self) -> AbstractContextManager[object]:
        return mixed_precision(self.device, True)

    def rate(self, step: int) -> float:
        steps = len(self.history)
        return min((step + 1) / (WARM_UP_SHARE * steps), 1, (1 - step / steps) / DECAY_SHARE)

    @torch.no_grad()
    def real(self) -> tuple[Tensor, Tensor]:
        """Fresh tiles, and their features."""
        images = self.bank.tiles(self.batch)
        with self.computing():
            return images, self.extract(images).float()

    def teach_flow(self, sketcher: Sketcher, style: Tensor, sketches: Tensor) -> Tensor:
        with self.computing():
            loss = sketcher.loss(style, torch.randn_like(sketches), sketches, torch.rand_like(style[:, 0]))
        loss.backward()
        return loss


class Sketching(_Stage):
    """Flow matching of `sketcher`, on the generator's styles. `average` follows its weights."""

    def __init__(
        self, generator: SketchingGenerator, extractor: Extractor, bank: Bank, stage: Stage, sketcher: Sketcher
    ) -> None:
        super().__init__(["flow"], generator, extractor, bank, stage)
        self.sketcher, self.average = sketcher, copy.deepcopy(sketcher)
        self.optimizers = recipe.muon_and_adam(sketcher, (stage.rate, stage.rate / 8), 0.9, self.precision)

    def update(self) -> Sequence[Tensor]:
        images, features = self.real()
        style = self.generator.styles(features)[:, 0].repeat(DRAWS_A_TILE, 1)
        blur, chance = torch.rand(2, len(style), 1, device=self.device)
        style = style + recipe.STYLE_NOISE * blur * torch.randn_like(style)
        style = torch.where(chance < ROUGH_SHARE, roughly(style), style)
        loss = self.teach_flow(self.sketcher, style, sketches_of(images).repeat(DRAWS_A_TILE, 1, 1, 1))
        for optimizer in self.optimizers:
            descend(optimizer)
        follow(self.average, self.sketcher, AVERAGE_RATE)
        return [loss]


class Drawing(_Stage):
    """Whole tiles from features alone, as in use, judged by the extractor and the critic.

    The sketcher has few steps. Distribution matching (Yin et al., 2024) teaches it what the teacher would sketch in
    many: `follower` learns the flow of the sketcher's own sketches, and the two flows' difference is a gradient.
    """

    def __init__(
        self,
        generator: SketchingGenerator,
        extractor: Extractor,
        bank: Bank,
        stage: Stage,
        critic: Critic,
        teachers: tuple[Sketcher, Sketcher],
    ) -> None:
        super().__init__(["feature_l1", "critic", "follower"], generator, extractor, bank, stage)
        self.critic, (self.teacher, self.novice) = critic, teachers
        self.follower, self.average = copy.deepcopy(self.teacher), copy.deepcopy(generator)
        self.register_buffer("habit", torch.zeros(3, generator.resolution, generator.resolution, device=self.device))
        self.optimizers = (
            _adam(self.follower.parameters(), FOLLOWER_RATE, 0.5),
            _adam(generator.sketcher.parameters(), stage.rate, 0.5),
            *recipe.muon_and_adam(generator.painter, PAINTER_RATES, 0.7, self.precision),
            _adam(critic.heads.parameters(), CRITIC_RATE, 0.0),
        )

    def update(self) -> Sequence[Tensor]:
        real, features = self.real()
        styles = self.generator.styles(features)
        with self.computing():
            sketched = self.generator.sketcher(styles[:, 0], self._noise(thumbnail.MAPS))
            sketches = sketched.detach().requires_grad_()
            drawn = self.generator.painter(sketches, self._noise(GRAIN_MAPS), styles[:, 1:])
        gradient, feature_l1, hinge = self._judge(drawn.detach().requires_grad_(), real, features)
        drawn.backward(gradient / self.batch)
        to_teacher = self._flows_differ(sketches.detach(), styles[:, 0])
        sketched.backward(_unit(sketches.grad) + TEACHER_SHARE * _unit(to_teacher))
        followed = self.teach_flow(self.follower, styles[:, 0], sketches.detach())
        for optimizer in self.optimizers:
            descend(optimizer)
        follow(self.average, self.generator, AVERAGE_RATE)
        return [feature_l1, hinge, followed]

    def _noise(self, maps: int) -> Tensor:
        side_px = self.generator.resolution // REDUCTION
        return torch.randn(self.batch, maps, side_px, side_px, device=self.device)

    def _judge(self, images: Tensor, real: Tensor, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The gradient on the drawn images, their feature L1, and the critic's loss."""
        with self.computing():
            redrawn = self.extract(images).float()
            drawn_maps, real_maps = self.critic.maps(images), self.critic.maps(real)
            adversarial, hinge = self.critic.losses(drawn_maps, real_maps, self.generator.normalize(features))
        hinge.backward(inputs=list(self.critic.heads.parameters()), retain_graph=True)
        unlike, feature_l1 = recipe.unlikeness(self.generator, redrawn, features)
        unreal = adversarial + recipe.TEXTURE_WEIGHT * texture_distance(drawn_maps, real_maps)
        gradient = unit_gradient(unlike, images) + CRITIC_SHARE * unit_gradient(unreal, images)
        gradient += recipe.COLOR_SHARE * unit_gradient(color_distance(images, real), images)
        self.habit.lerp_(recipe.shared_detail(images.detach()), recipe.HABIT_RATE)
        return gradient + recipe.HABIT_WEIGHT * self.habit, feature_l1, hinge

    @torch.no_grad()
    def _flows_differ(self, sketches: Tensor, style: Tensor) -> Tensor:
        """The follower's flow less the teacher's, which is guided away from the rough style and from the novice."""
        times = 0.02 + 0.75 * torch.rand_like(style[:, 0]) ** EARLY_BIAS
        now, noise = times[:, None, None, None], torch.randn_like(sketches)
        between = torch.lerp(noise, sketches, now)
        asked = (self.teacher, style), (self.teacher, roughly(style)), (self.novice, style), (self.follower, style)
        with self.computing():
            own, rough, novice, followed = (each.velocity(each.summary(given), between, times) for each, given in asked)
        wanted = own + FROM_ROUGH * (now < ROUGH_UNTIL) * (own - rough) + FROM_NOVICE * (own - novice)
        return (followed - wanted) / (sketches - noise - wanted).abs().mean((1, 2, 3), keepdim=True)


def _adam(weights: Iterable[nn.Parameter], rate: float, momentum: float) -> torch.optim.Adam:
    return torch.optim.Adam(weights, rate, (momentum, 0.99))


def _unit(gradient: Tensor) -> Tensor:
    return gradient / (gradient.norm() + 1e-20)
