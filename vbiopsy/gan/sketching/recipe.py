"""The sketching generator's training, in three stages: the sketcher, the painter, and both on their own tiles."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from vbiopsy.core.space import FeatureSpace
from vbiopsy.gan import thumbnail
from vbiopsy.gan.critic import Critic, color_distance, paired_distance, texture_distance
from vbiopsy.gan.draws import Draws
from vbiopsy.gan.recipe import Batch, Losses, Phase, Recipe, unit_gradient
from vbiopsy.gan.sketching.generator import SketchingGenerator
from vbiopsy.gan.sketching.painter import GRAIN_MAPS
from vbiopsy.gan.sketching.sketcher import REDUCTION, sketches_of
from vbiopsy.learn.muon import Muon
from vbiopsy.learn.steps import set_rates

SKETCHING_ENDS, PAINTING_ENDS = 0.85, 0.95
"""Shares of the training's tiles. A tile costs the last stage about six times what it costs the others."""
DISTILLED_ENDS = 0.0, 0.5
"""The same for a sketcher that learned its few steps from a guided teacher. Flow matching would undo that."""
SKETCHER_RATES, PAINTER_RATES = (0.012, 0.002), (0.008, 0.001)
"""Muon's for the matrices, and Adam's for the rest."""
LEAST_MUON_RANK = 13
"""The first and last layers, with their 12 channels of pixels, are Adam's."""
CRITIC_RATE = 0.002
WARM_UP_STEPS = 100
STYLE_NOISE = 0.4
"""At most. It keeps the sketcher from recognizing a training tile by its features."""
SKETCH_NOISE = 0.25
"""At most. It keeps the painter from trusting details that the sketcher will not get right."""
PAINTING_CRITIC_SHARE = 1.5
JOINT_CRITIC_SHARE = 0.4
COLOR_SHARE = 0.03
"""Lengths of these terms' gradients on a tile, where the main term's is 1."""
JOINT_SKETCHER_RATE, JOINT_PAINTER_RATE = 0.05, 0.5
TEXTURE_WEIGHT = 0.5
STYLE_WEIGHT = 0.3
HABIT_WEIGHT, HABIT_RATE, HABIT_PX = 0.05, 0.05, 9
"""Against fine detail that all drawn tiles share. It grows in the margin, which the extractor does not see."""


class SketchRecipe(Recipe):
    """`start` is a trained sketching generator, to be fine-tuned. It keeps its own styles."""

    reuse = 6
    group = 2
    average_images = 2000.0
    generator: SketchingGenerator

    def __init__(
        self,
        space: FeatureSpace,
        extractor: nn.Module,
        critic: Critic,
        precision: torch.dtype,
        steps: int,
        start: SketchingGenerator | None = None,
        **sizes: Any,
    ) -> None:
        super().__init__()
        self.generator = start or SketchingGenerator(space.feature_dim, space.tile_px, **sizes)
        self.generator.precision, self.untrained = precision, start is None
        self.extract, self.critic = extractor.forward, critic
        is_distilled = start is not None and not start.architecture.sketch_guidance
        self.sketching_ends, self.painting_ends = DISTILLED_ENDS if is_distilled else (SKETCHING_ENDS, PAINTING_ENDS)
        self.painting_from, self.joint_from = round(steps * self.sketching_ends), round(steps * self.painting_ends)
        self.of_sketcher = muon_and_adam(self.generator.sketcher, SKETCHER_RATES, 0.9, precision)
        self.of_painter = muon_and_adam(self.generator.painter, PAINTER_RATES, 0.7, precision)
        self.of_critic = (torch.optim.Adam(critic.heads.parameters(), CRITIC_RATE, betas=(0.0, 0.99)),)
        self.habit = nn.Parameter(torch.zeros(3, space.tile_px, space.tile_px))
        of_habit = torch.optim.SGD([self.habit], HABIT_RATE)
        self.optimizers = (*self.of_sketcher, *self.of_painter, *self.of_critic, of_habit)
        self.register_load_state_dict_pre_hook(_with_habit)

    def calibrate(self, batch: Batch) -> None:
        if self.untrained:
            with torch.autocast(batch.pool.device.type, enabled=False):
                self.generator.calibrate(batch.pool)
        self.critic.calibrate(batch.images)

    def phases(self, step: int) -> Sequence[Phase]:
        """Against a critic, two updates on half the batch each teach more than one on the whole."""
        if step < self.painting_from:
            return (self.step,)
        phase = self._paint if step < self.joint_from else self._draw
        return [partial(_on_half, phase, half) for half in range(2)]

    def step(self, batch: Batch, step: int, progress: float, draws: Draws) -> Losses:
        done = progress / self.sketching_ends
        set_rates(self.of_sketcher, min((step + 1) / WARM_UP_STEPS, 1, (1 - done) / 0.7 + 0.01))
        style = self._styles(batch.features)[:, 0]
        blurred = style + STYLE_NOISE * draws.uniform(1) * draws.normal(style.shape[1])
        real = _sketches(batch.images)
        shares = draws.uniform(1)[:, 0]
        with self.generator.computing():
            loss = self.generator.sketcher.loss(blurred, draws.normal(*real.shape[1:]), real, shares)
        self.backward(loss)
        return {"sketch": loss.item()}

    def _paint(self, batch: Batch, step: int, progress: float, draws: Draws) -> Losses:
        """From real tiles' sketches, so the right answer is known. A quarter of a tile is enough to learn cells."""
        done = (progress - self.sketching_ends) / (self.painting_ends - self.sketching_ends)
        set_rates(self.of_painter, min((step - self.painting_from + 1) / WARM_UP_STEPS, 1, 1.3 - done))
        real, sketches = _quarter(batch.images, step), _quarter(_sketches(batch.images), step)
        sketches = sketches + SKETCH_NOISE * draws.uniform(1, 1, 1) * draws.normal(*sketches.shape[1:])
        with self.generator.computing():
            grain = draws.normal(GRAIN_MAPS, *sketches.shape[2:])
            drawn = self.generator.painter(sketches, grain, self._styles(batch.features)[:, 1:])
        images = drawn.detach().requires_grad_()
        real_maps, drawn_maps = self.critic.maps(real), self.critic.maps(images)
        paired = paired_distance(drawn_maps, real_maps)
        realism, losses = self._criticize(drawn_maps, real_maps, batch.features)
        gradient = unit_gradient(paired, images, again=True) + PAINTING_CRITIC_SHARE * unit_gradient(realism, images)
        gradient += COLOR_SHARE * unit_gradient(color_distance(images, real), images)
        self.backward(drawn, gradient / len(drawn))
        return losses | {"painting": paired.item()}

    def _draw(self, batch: Batch, step: int, progress: float, draws: Draws) -> Losses:
        """Whole tiles from features alone, as in use, judged by the extractor and the critic."""
        done = (progress - self.painting_ends) / (1 - self.painting_ends)
        share = min(3 * (step - self.joint_from + 1) / WARM_UP_STEPS, 1, (1 - done) / 0.8 + 0.02)
        set_rates(self.of_sketcher, share * JOINT_SKETCHER_RATE)
        set_rates(self.of_painter, share * JOINT_PAINTER_RATE)
        set_rates(self.of_critic, max(share, 0.3))
        generator, styles = self.generator, self._styles(batch.features)
        sketch_px = generator.resolution // REDUCTION
        noise, grain = (draws.normal(maps, sketch_px, sketch_px) for maps in (thumbnail.MAPS, GRAIN_MAPS))
        with generator.computing():
            sketches = generator.sketcher(styles[:, 0], noise, taught_step=step % generator.sketcher.steps)
            drawn = generator.painter(sketches, grain, styles[:, 1:])
        images = drawn.detach().requires_grad_()
        unlike, feature_l1 = unlikeness(generator, self.extract(images).float(), batch.features)
        realism, losses = self._criticize(self.critic.maps(images), self.critic.maps(batch.images), batch.features)
        gradient = unit_gradient(unlike, images) + JOINT_CRITIC_SHARE * unit_gradient(realism, images)
        gradient += COLOR_SHARE * unit_gradient(color_distance(images, batch.images), images)
        self.backward(drawn, (gradient + HABIT_WEIGHT * self.habit.detach()) / len(drawn))
        self._follow_habit(drawn.detach().float())
        return losses | {"feature_l1": feature_l1.item()}

    def _follow_habit(self, drawn: Tensor) -> None:
        """A running mean of the detail, kept by descent so that it is averaged over processes as all else is."""
        self.backward((self.habit - shared_detail(drawn)).square().sum() / 2)

    def _criticize(self, drawn: list[Tensor], real: list[Tensor], features: Tensor) -> tuple[Tensor, Losses]:
        """Teaches the critic, and gives the generator's loss."""
        adversarial, hinge = self.critic.losses(drawn, real, self.generator.normalize(features))
        self.backward(hinge, inputs=list(self.critic.heads.parameters()), retain_graph=True)
        realism = adversarial + TEXTURE_WEIGHT * texture_distance(drawn, real)
        return realism, {"adversarial": adversarial.item(), "discriminator": hinge.item()}

    def _styles(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return self.generator.styles(features)


def unlikeness(generator: SketchingGenerator, redrawn: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
    """The loss on the features of drawn tiles, and their plain L1."""
    with torch.autocast(features.device.type, enabled=False):
        feature_l1 = functional.l1_loss(redrawn, features)
        # Styles weigh the faint components more, which scores depend on and plain L1 neglects.
        style_l1 = functional.l1_loss(generator.styles(redrawn), generator.styles(features))
    return feature_l1 / generator.feature_scale.mean() + STYLE_WEIGHT * style_l1, feature_l1


def shared_detail(images: Tensor) -> Tensor:
    """The fine detail of their mean."""
    mean = images.mean(0)
    return mean - functional.avg_pool2d(mean, HABIT_PX, 1, HABIT_PX // 2, count_include_pad=False)


def _matrices_and_vectors(network: nn.Module) -> tuple[list[nn.Parameter], list[nn.Parameter]]:
    """The weights for Muon, and those for Adam."""
    ranks = {weights: min(weights.shape[:2]) if weights.ndim > 1 else 1 for weights in network.parameters()}
    least_rank = min(LEAST_MUON_RANK, max(ranks.values()))
    matrices = [weights for weights, rank in ranks.items() if rank >= least_rank]
    return matrices, [weights for weights, rank in ranks.items() if rank < least_rank]


def _with_habit(recipe: SketchRecipe, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    """Some stored checkpoints have none."""
    state.setdefault(f"{prefix}habit", recipe.habit)


def _sketches(images: Tensor) -> Tensor:
    with torch.autocast(images.device.type, enabled=False):
        return sketches_of(images)


def _quarter(maps: Tensor, step: int) -> Tensor:
    return maps.chunk(2, dim=2)[step % 2].chunk(2, dim=3)[step // 2 % 2]


def _on_half(phase: Phase, half: int, batch: Batch, step: int, progress: float, draws: Draws) -> Losses:
    size = len(batch.rows) // 2
    own = slice(half * size, (half + 1) * size)
    return phase(
        Batch(batch.images[own], batch.features[own], batch.pool, batch.rows[own]),
        step,
        progress,
        Draws(draws.streams[own]),
    )


def muon_and_adam(
    network: nn.Module, rates: tuple[float, float], momentum: float, precision: torch.dtype
) -> tuple[torch.optim.Optimizer, ...]:
    matrices, vectors = _matrices_and_vectors(network)
    return (
        Muon(matrices, rates[0], momentum, weight_decay=0.03, precision=precision, equalized=False),
        torch.optim.Adam(vectors, rates[1], betas=(momentum, 0.99)),
    )
