"""The recipe for few tiles and little time: a small generator, taught by frozen networks."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from vbiopsy.core.space import FeatureSpace
from vbiopsy.gan.critic import Critic, color_distance, texture_distance
from vbiopsy.gan.generator import Generator
from vbiopsy.gan.layers import central
from vbiopsy.gan.muon import Muon
from vbiopsy.gan.recipe import Batch, Losses, Recipe, backward, descend

CHANNELS = (128, 128, 128, 96, 64, 32, 32, 16, 16, 16)
STYLE_DIM = 256
GENERATOR_RATE = 0.02
VECTOR_RATE = 0.01
CRITIC_RATE = 0.002
WARM_UP_STEPS = 30
TEXTURE_WEIGHT = 2.0
CRITIC_EVERY = 2
CRITIC_SHARE, COLOR_SHARE = 0.35, 0.03
"""Lengths of these terms' gradients on a tile, where the feature term's is 1."""
RETRIEVAL_WEIGHT = 0.02
RETRIEVAL_TEMPERATURE = 0.03


class FastRecipe(Recipe):
    reuse = 2
    average_images = 400.0
    spread: Tensor

    def __init__(self, space: FeatureSpace, extractor: nn.Module, critic: Critic, precision: torch.dtype) -> None:
        super().__init__()
        self.window_px, self.extract, self.critic = space.window_px, extractor.forward, critic
        self.register_buffer("spread", torch.ones(()))
        self.generator = Generator(
            space.feature_dim,
            space.tile_px,
            channels=CHANNELS[: space.tile_px.bit_length() - 2],
            style_dim=STYLE_DIM,
            mapping_layers=2,
            mapping_rate=1.0,
            clamp=None,
            standardize=True,
            layout_maps=4,
        )
        self.generator.precision = precision
        for layer in self.generator.to_rgb:
            nn.init.normal_(layer.get_parameter("weight"), std=0.1)
        parameters = list(self.generator.parameters())
        matrices = [p for p in parameters if p.ndim > 1 and min(p.shape[:2]) > 4]
        vectors = [p for p in parameters if p.ndim == 1 or min(p.shape[:2]) <= 4]
        self.optimizers = (
            Muon(matrices, GENERATOR_RATE, momentum=0.85, weight_decay=0.03, precision=precision),
            torch.optim.Adam(vectors, VECTOR_RATE, betas=(0.8, 0.99)),
            torch.optim.Adam(critic.heads.parameters(), CRITIC_RATE, betas=(0.0, 0.99)),
        )

    def calibrate(self, batch: Batch) -> None:
        scale, mean = torch.std_mean(batch.pool, 0)
        self.generator.feature_mean.copy_(mean)
        self.generator.feature_scale.copy_(scale + 0.01 * scale.mean() + 1e-8)
        self.spread.copy_((batch.pool - batch.pool.roll(1, 0)).abs().mean() + 1e-8)
        self.critic.calibrate(central(batch.images, self.window_px))

    def step(self, batch: Batch, step: int, progress: float, rng: torch.Generator) -> Losses:
        share = min((step + 1) / WARM_UP_STEPS, 1, (1 - progress) / 0.9 + 0.02)
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * share
        # This generator has no border, so what it learns in the window carries on to the rest of the tile.
        drawn = self.generator(batch.features, self.window_px)
        images, real = drawn.detach().requires_grad_(), central(batch.images, self.window_px)

        redrawn = self.extract(images).float()
        feature_l1 = functional.l1_loss(redrawn, batch.features)
        likeness = feature_l1 / self.spread + RETRIEVAL_WEIGHT * self._retrieval_loss(redrawn, batch)
        gradient = _unit_gradient(likeness, images) + COLOR_SHARE * _unit_gradient(color_distance(images, real), images)
        losses: Losses = {"feature_l1": feature_l1.item()}
        if step % CRITIC_EVERY == 0:
            adversarial, texture, hinge = self._criticize(images, real, batch.features)
            backward(hinge, inputs=list(self.critic.heads.parameters()), retain_graph=True)
            gradient += CRITIC_SHARE * _unit_gradient(adversarial + TEXTURE_WEIGHT * texture, images)
            losses |= {"adversarial": adversarial.item(), "discriminator": hinge.item()}
        backward(drawn, gradient)
        for optimizer in self.optimizers:
            descend(optimizer)
        return losses

    def _criticize(self, drawn: Tensor, real: Tensor, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The generator's adversarial and texture losses, and the critic's hinge loss."""
        z = (features - self.generator.feature_mean) / self.generator.feature_scale
        real_maps, drawn_maps = self.critic.maps(real), self.critic.maps(drawn)
        real_logits, drawn_logits = self.critic(real_maps, z), self.critic(drawn_maps, z)
        hinge = _mean([(1 - x).relu() for x in real_logits] + [(1 + x).relu() for x in drawn_logits])
        return -_mean(drawn_logits), texture_distance(drawn_maps, real_maps) / len(real_maps), hinge

    def _retrieval_loss(self, redrawn: Tensor, batch: Batch) -> Tensor:
        """A tile should be nearer to its source than to other real tiles. L1 alone draws the average tile."""
        distances = torch.cdist(redrawn, batch.pool, p=1) / (redrawn.shape[1] * self.spread)
        return functional.cross_entropy(-distances / RETRIEVAL_TEMPERATURE, batch.rows)


def _mean(terms: list[Tensor]) -> Tensor:
    return torch.stack([term.mean() for term in terms]).mean()


def _unit_gradient(loss: Tensor, images: Tensor) -> Tensor:
    """Length 1 on each tile: extractors' gradients are heavy-tailed, and their scale differs between extractors."""
    with torch.autocast(images.device.type, enabled=False):
        (gradient,) = torch.autograd.grad(loss, images)
    return gradient / (torch.linalg.vector_norm(gradient, dim=(1, 2, 3), keepdim=True) + 1e-20)
