"""HistoXGAN's loss on the published networks: adversarial + λ · feature L1, with the R1 penalty."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from vbiopsy.gan.discriminator import Discriminator
from vbiopsy.gan.generator import Generator
from vbiopsy.gan.recipe import Batch, Losses, Recipe, backward, descend

RATE = 0.002
R1_EVERY = 16
R1_GAMMA_AT_512_PX = 8.2
FEATURE_TERM_AT_START = 10.0


class PaperRecipe(Recipe):
    reuse = 1
    average_images = 80_000.0
    feature_weight: Tensor

    def __init__(self, generator: Generator, extractor: nn.Module, feature_weight: float | None) -> None:
        super().__init__()
        self.generator, self.discriminator = generator, Discriminator(generator.architecture)
        self.extract = extractor.forward
        self.register_buffer("feature_weight", torch.tensor(feature_weight or 0.0))
        # The penalty is a sum over pixels, and StyleGAN2's rule of thumb makes its weight grow with their number.
        self.r1_gamma = R1_GAMMA_AT_512_PX * (generator.resolution / 512) ** 2
        self.optimizers = (
            _adam(generator.parameters(), share=1.0),
            _adam(self.discriminator.parameters(), share=R1_EVERY / (R1_EVERY + 1)),
        )

    @torch.no_grad()
    def calibrate(self, batch: Batch) -> None:
        if self.feature_weight == 0:
            start = functional.l1_loss(self.extract(self.generator(batch.features)).float(), batch.features)
            self.feature_weight.copy_(FEATURE_TERM_AT_START / start)

    def step(self, batch: Batch, step: int, progress: float, rng: torch.Generator) -> Losses:
        generator, discriminator = self.generator, self.discriminator
        with torch.autocast(batch.features.device.type, enabled=False):
            drawn = generator.synthesize(batch.features, generator.styles(batch.features), noise_rng=rng)
        adversarial = functional.softplus(-discriminator(drawn)).mean()
        feature_l1 = functional.l1_loss(self.extract(drawn).float(), batch.features)
        self._update(0, adversarial + self.feature_weight * feature_l1)

        judged = functional.softplus(discriminator(drawn.detach())) + functional.softplus(-discriminator(batch.images))
        self._update(1, judged.mean())
        if step % R1_EVERY == 0:
            self._update(1, R1_EVERY * self.r1_gamma / 2 * r1_penalty(discriminator, batch.images))
        return {
            "feature_l1": feature_l1.item(),
            "adversarial": adversarial.item(),
            "discriminator": judged.mean().item(),
        }

    def _update(self, number: int, loss: Tensor) -> None:
        optimizer = self.optimizers[number]
        backward(loss, inputs=optimizer.param_groups[0]["params"])
        descend(optimizer)


def r1_penalty(discriminator: nn.Module, real: Tensor) -> Tensor:
    """The squared length of the logit's gradient on a real tile, averaged over tiles."""
    real = real.detach().requires_grad_()
    (gradient,) = torch.autograd.grad(discriminator(real).sum(), real, create_graph=True)
    return gradient.square().sum((1, 2, 3)).mean()


def _adam(parameters: Iterable[Tensor], share: float) -> torch.optim.Adam:
    """`share` is the part of the optimizer's steps that are not the penalty's; the rates are set to match."""
    return torch.optim.Adam(parameters, RATE * share, betas=(0.0, 0.99**share))
