"""Training an encoder through a frozen StyleGAN2, on the feature L1 or on LPIPS and DISTS."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from vbiopsy.apps.generator.comparison.comparator import Comparator
from vbiopsy.apps.generator.comparison.encoders import Encoder4Editing
from vbiopsy.apps.generator.comparison.settings import ComparatorTraining, Method
from vbiopsy.core.device import training_precision
from vbiopsy.gan.generator import Generator
from vbiopsy.gan.layers import SLOPE
from vbiopsy.gan.paper_recipe import FEATURE_TERM_AT_START
from vbiopsy.gan.perceptual import Dists, Lpips
from vbiopsy.gan.recipe import backward
from vbiopsy.gan.supply import Source, TileSupply
from vbiopsy.learn.learner import Learner, Resume
from vbiopsy.learn.pixels import as_images
from vbiopsy.learn.seeding import seeded
from vbiopsy.learn.steps import descend

# Encoder4Editing's own settings. Its schedule is given in shares of its 200,000 steps.
OFFSET_WEIGHT, NATIVE_WEIGHT, R1_GAMMA = 2e-4, 0.1, 10.0
JUDGE_LAYERS, JUDGE_RATE_SHARE = 4, 0.2
FIRST_OFFSET_AT, NEXT_OFFSET_AFTER = 0.1, 0.01


def fit_comparator(
    method: Method,
    generator: Generator,
    sources: Sequence[Source],
    settings: ComparatorTraining,
    *,
    backbone: nn.Module,
    loss_network: nn.Module,
    seed: int,
    device: torch.device,
    resume: Resume | None = None,
) -> tuple[Comparator, pd.DataFrame]:
    """`loss_network` is the extractor or, for `lpips-dists`, their VGG or ResNet. It is moved to `device`.

    `generator` and `backbone` are left as they are. The comparator is frozen and on the CPU; with it come the
    unweighted losses at each step.
    """
    with seeded(seed):
        comparator = Comparator(method, generator, backbone)
    errors = PerceptualErrors(loss_network, settings) if method == "lpips-dists" else FeatureError(loss_network)
    errors.to(device)
    with seeded(seed):
        inversion = Inversion(comparator, errors, sources, settings).to(device).train()
    half = settings.half_precision
    comparator.generator.precision = training_precision(device, half)
    history = inversion.learn(f"Training the {method} encoder", settings.model_dump(), seed, resume, half=half)
    comparator.generator.precision = None
    return comparator.requires_grad_(False).cpu().eval(), history


class FeatureError(nn.Module):
    names = ("feature_l1",)

    def __init__(self, extractor: nn.Module) -> None:
        super().__init__()
        self.extractor = extractor

    def forward(self, drawn: Tensor, real: Tensor) -> Tensor:
        return functional.l1_loss(self.extractor(drawn).float(), self.extractor(real).float())[None]


class PerceptualErrors(nn.Module):
    names = ("lpips", "dists")

    def __init__(self, network: nn.Module, settings: ComparatorTraining) -> None:
        super().__init__()
        self.distances = nn.ModuleList(kind(network, settings.perceptual_stages) for kind in (Lpips, Dists))

    def forward(self, drawn: Tensor, real: Tensor) -> Tensor:
        return torch.stack([distance(drawn, real).mean() for distance in self.distances])


class Inversion(Learner):
    weights: Tensor

    def __init__(
        self,
        comparator: Comparator,
        errors: FeatureError | PerceptualErrors,
        sources: Sequence[Source],
        settings: ComparatorTraining,
    ) -> None:
        editing = isinstance(comparator.encoder, Encoder4Editing)
        super().__init__([*errors.names, *(["offsets", "native"] if editing else [])], settings.steps)
        self.comparator, self.settings = comparator, settings
        self.errors = errors.forward  # As a method, its frozen networks stay out of the checkpoint.
        self.supply = TileSupply(sources, comparator.generator.resolution)
        self.register_buffer("weights", torch.zeros(len(errors.names)))
        self.optimizers = (torch.optim.Adam(comparator.encoder.parameters(), settings.learning_rate, fused=True),)
        if editing:
            width = len(comparator.style_mean)
            hidden = [each for _ in range(JUDGE_LAYERS - 1) for each in (nn.Linear(width, width), nn.LeakyReLU(SLOPE))]
            self.judge = nn.Sequential(*hidden, nn.Linear(width, 1))
            self.optimizers += (torch.optim.Adam(self.judge.parameters(), JUDGE_RATE_SHARE * settings.learning_rate),)

    def step(self, step: int, rng: np.random.Generator) -> Sequence[Tensor]:
        real = as_images(self.supply.read(self.supply.pick(self.settings.batch, rng)), self.history.device)
        encoder = self.comparator.encoder
        editing = isinstance(encoder, Encoder4Editing)
        styles = encoder(real, offsets_in_use(step / self.settings.steps)) if editing else encoder(real)
        errors = self.errors(self.comparator.draw(styles), real)
        if step == 0:  # As the paper's λ is set; LPIPS and DISTS get equal shares.
            self.weights.copy_(FEATURE_TERM_AT_START / len(errors) / errors.detach())
        loss, penalties = (self.weights * errors).sum(), []
        if editing:
            penalties = self._penalties(styles)
            loss = loss + OFFSET_WEIGHT * penalties[0] + NATIVE_WEIGHT * penalties[1]
        backward(loss, inputs=self.optimizers[0].param_groups[0]["params"])
        descend(self.optimizers[0])
        if editing:
            self._teach_judge(styles.detach(), rng)
        return [*errors, *penalties]

    def _penalties(self, styles: Tensor) -> list[Tensor]:
        """They keep the styles near those that the generator was trained on: alike, and each like a native one."""
        offsets = (styles[:, 1:] - styles[:, :1]) * self.comparator.style_spread
        lengths = torch.linalg.vector_norm(offsets, dim=2).sum(1).mean()
        return [lengths, functional.softplus(-self.judge(styles).float()).mean()]

    def _teach_judge(self, styles: Tensor, rng: np.random.Generator) -> None:
        noise = rng.standard_normal((len(styles), self.comparator.generator.feature_dim), np.float32)
        with torch.autocast(styles.device.type, enabled=False):
            native = self.comparator.native_styles(torch.from_numpy(noise).to(styles.device)).requires_grad_()
            logits = self.judge(native)
            (slope,) = torch.autograd.grad(logits.sum(), native, create_graph=True)
            loss = functional.softplus(-logits).mean() + functional.softplus(self.judge(styles)).mean()
            (loss + R1_GAMMA / 2 * slope.square().sum(1).mean()).backward()
        descend(self.optimizers[1])


def offsets_in_use(progress: float) -> int:
    return max(0, 1 + int((progress - FIRST_OFFSET_AT) // NEXT_OFFSET_AFTER))
