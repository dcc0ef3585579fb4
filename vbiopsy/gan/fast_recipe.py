"""The recipe for few tiles and little time: a small generator, taught by frozen networks."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from vbiopsy.core.space import FeatureSpace
from vbiopsy.gan import thumbnail
from vbiopsy.gan.critic import Critic, color_distance, texture_distance
from vbiopsy.gan.draws import Draws
from vbiopsy.gan.generator import Generator
from vbiopsy.gan.layers import central
from vbiopsy.gan.recipe import Batch, Losses, Recipe, unit_gradient
from vbiopsy.learn.muon import Muon
from vbiopsy.learn.steps import set_rates

CHANNELS = (128, 128, 128, 96, 64, 32, 32, 16, 16, 16)
STYLE_DIM = 256
GENERATOR_RATE = 0.02
VECTOR_RATE = 0.01
CRITIC_RATE = 0.002
FLOW_RATE = 0.003
WARM_UP_STEPS = 30
TEXTURE_WEIGHT = 2.0
CRITIC_EVERY = 2
CRITIC_SHARE, COLOR_SHARE, THUMBNAIL_SHARE = 0.14, 0.015, 0.005
"""Lengths of these terms' gradients on a tile, where the feature term's is 1."""
RETRIEVAL_WEIGHT = 0.02
RETRIEVAL_TEMPERATURE = 0.03
FLOW_DRAWS = 4
FLOW_FEATURE_NOISE = 0.5
"""Keeps the flow from recognizing a training tile by its features."""


def small_generator(space: FeatureSpace, **sizes: Any) -> Generator:
    usual = {"channels": CHANNELS[: space.tile_px.bit_length() - 2], "style_dim": STYLE_DIM, "mapping_layers": 2}
    departures = {"mapping_rate": 1.0, "clamp": None, "standardize": True, "layout_maps": 4, "thumbnail": True}
    generator = Generator(space.feature_dim, space.tile_px, **usual | sizes | departures)
    for layer in generator.to_rgb:
        nn.init.normal_(layer.get_parameter("weight"), std=0.1)
    return generator


class FastRecipe(Recipe):
    """`start` is a trained generator of any architecture, to be fine-tuned. It keeps its own standardization."""

    reuse = 3
    average_images = 400.0
    generator: Generator
    spread: Tensor
    feature_mean: Tensor
    feature_scale: Tensor

    def __init__(
        self,
        space: FeatureSpace,
        extractor: nn.Module,
        critic: Critic,
        precision: torch.dtype,
        start: Generator | None = None,
        **sizes: Any,
    ) -> None:
        super().__init__()
        self.window_px, self.extract, self.critic = space.window_px, extractor.forward, critic
        self.register_buffer("spread", torch.ones(()))
        self.register_buffer("feature_mean", torch.zeros(space.feature_dim))
        self.register_buffer("feature_scale", torch.ones(space.feature_dim))
        self.generator, self.untrained = start or small_generator(space, **sizes), start is None
        self.generator.precision = precision
        parameters = [p for name, p in self.generator.named_parameters() if not name.startswith("flow.")]
        matrices = [p for p in parameters if p.ndim > 1 and min(p.shape[:2]) > 4]
        vectors = [p for p in parameters if p.ndim == 1 or min(p.shape[:2]) <= 4]
        self.optimizers = (
            Muon(matrices, GENERATOR_RATE, momentum=0.85, weight_decay=0.03, precision=precision),
            torch.optim.Adam(vectors, VECTOR_RATE, betas=(0.8, 0.99)),
            torch.optim.Adam(critic.heads.parameters(), CRITIC_RATE, betas=(0.0, 0.99)),
        )
        if self.generator.flow is not None:
            self.optimizers += (torch.optim.AdamW(self.generator.flow.parameters(), FLOW_RATE, weight_decay=0.1),)

    def calibrate(self, batch: Batch) -> None:
        scale, mean = torch.std_mean(batch.pool, 0)
        self.feature_mean.copy_(mean)
        self.feature_scale.copy_(scale + 0.01 * scale.mean() + 1e-8)
        if self.untrained:
            self.generator.feature_mean.copy_(self.feature_mean)
            self.generator.feature_scale.copy_(self.feature_scale)
        self.spread.copy_((batch.pool - batch.pool.roll(1, 0)).abs().mean() + 1e-8)
        self.critic.calibrate(central(batch.images, self.window_px))

    def step(self, batch: Batch, step: int, progress: float, draws: Draws) -> Losses:
        share = min((step + 1) / WARM_UP_STEPS, 1, (1 - progress) / 0.9 + 0.02)
        set_rates(self.optimizers, share)
        generator, guides = self.generator, None
        with torch.autocast(batch.features.device.type, enabled=False):
            if generator.flow is not None:
                guides = self._teach_flow(generator.flow, batch, progress, draws)
            # This generator has no border, so what it learns in the window carries on to the rest of the tile.
            drawn = generator.synthesize(batch.features, generator.styles(batch.features), self.window_px, guides)
        images, real = drawn.detach().requires_grad_(), central(batch.images, self.window_px)

        redrawn = self.extract(images).float()
        feature_l1 = functional.l1_loss(redrawn, batch.features)
        likeness = feature_l1 / self.spread + RETRIEVAL_WEIGHT * self._retrieval_loss(redrawn, batch)
        gradient = unit_gradient(likeness, images) + COLOR_SHARE * unit_gradient(color_distance(images, real), images)
        if guides is not None:
            gradient += THUMBNAIL_SHARE * unit_gradient(self._straying(images, guides), images)
        losses: Losses = {"feature_l1": feature_l1.item()}
        if step % CRITIC_EVERY == 0:
            real_maps, drawn_maps = self.critic.maps(real), self.critic.maps(images)
            z = (batch.features - self.feature_mean) / self.feature_scale
            adversarial, hinge = self.critic.losses(drawn_maps, real_maps, z)
            texture = texture_distance(drawn_maps, real_maps) / len(real_maps)
            self.backward(hinge, inputs=list(self.critic.heads.parameters()), retain_graph=True)
            gradient += CRITIC_SHARE * unit_gradient(adversarial + TEXTURE_WEIGHT * texture, images)
            losses |= {"adversarial": adversarial.item(), "discriminator": hinge.item()}
        self.backward(drawn, gradient / len(drawn))
        return losses

    def _teach_flow(self, flow: thumbnail.ThumbnailFlow, batch: Batch, progress: float, draws: Draws) -> Tensor:
        """Gives the thumbnails to draw from: at first the real tiles', and by the end the flow's own."""
        generator, real = self.generator, thumbnail.thumbnails_of(batch.images)
        z = generator.normalize(batch.features)
        blurred = z[:, None] + FLOW_FEATURE_NOISE * draws.normal(FLOW_DRAWS, z.shape[1])
        noise = math.sqrt(2) * torch.sin(math.tau * draws.uniform(FLOW_DRAWS, *real.shape[1:]))  # As the layout's is.
        repeated, times = real.repeat_interleave(FLOW_DRAWS, 0), draws.uniform(FLOW_DRAWS).flatten()
        self.backward(flow.loss(blurred.flatten(0, 1), noise.flatten(0, 1), repeated, times))
        with torch.no_grad():
            return torch.where(draws.uniform(1, 1, 1) < progress, generator.thumbnails(batch.features), real)

    def _straying(self, drawn: Tensor, guides: Tensor) -> Tensor:
        """How far the window's large structures are from the thumbnail's. A finer measure would punish nuclei."""
        wanted = thumbnail.enlarge(guides, self.generator.resolution, self.window_px)
        difference = thumbnail.thumbnails_of(drawn) - functional.adaptive_avg_pool2d(wanted, thumbnail.SIDE_PX)
        return thumbnail.centered(functional.avg_pool2d(difference, 2)).square().mean()

    def _retrieval_loss(self, redrawn: Tensor, batch: Batch) -> Tensor:
        """A tile should be nearer to its source than to other real tiles. L1 alone draws the average tile."""
        distances = torch.cdist(redrawn, batch.pool, p=1) / (redrawn.shape[1] * self.spread)
        return functional.cross_entropy(-distances / RETRIEVAL_TEMPERATURE, batch.rows)
