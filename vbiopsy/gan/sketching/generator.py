"""The sketcher and the painter as one generator."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from vbiopsy.gan import thumbnail
from vbiopsy.gan.layers import central
from vbiopsy.gan.layout import random_angles, random_frequencies, sines
from vbiopsy.gan.sketching.painter import GRAIN_MAPS, Painter
from vbiopsy.gan.sketching.sketcher import REDUCTION, Sketcher
from vbiopsy.gan.tile_generator import TileGenerator

USUAL = {
    "channels": (192, 160, 96, 64, 32),
    "style_dim": 256,
    "sketch_steps": 6,
    "sketch_guidance": 0.8,
    "standardize": True,
}
WHITENING = 0.25
"""A component is divided by its variance to this power. With 0.5 the faintest, mostly noise, would count in full."""


class SketchingGenerator(TileGenerator):
    """Its three styles steer the sketch, the painted shapes, and the fine texture with the stain.

    The layout is only the noise that both networks start from. With that held, glands and nests follow the styles.
    """

    components: Tensor
    frequencies: Tensor
    angles: Tensor

    def __init__(self, feature_dim: int, resolution: int = 128, **variations: Any) -> None:
        super().__init__(feature_dim, resolution, **USUAL | variations)
        spec, sketch_px = self.architecture, resolution // REDUCTION
        self.register_buffer("components", torch.randn(feature_dim, spec.style_dim) / math.sqrt(feature_dim))
        self.register_buffer("frequencies", random_frequencies(feature_dim))
        self.register_buffer("angles", random_angles(thumbnail.MAPS + GRAIN_MAPS, sketch_px))
        self.sketcher = Sketcher(spec.style_dim, sketch_px, spec.channels[:3], spec.sketch_steps, spec.sketch_guidance)
        self.painter = Painter(spec.style_dim, spec.channels[3:])
        self.arrange()

    @property
    def slots(self) -> int:
        return 3

    @property
    def canvases_px(self) -> dict[nn.Module, int]:
        at_sketch = dict.fromkeys([self.sketcher, *self.painter.coarse], self.resolution // REDUCTION)
        return at_sketch | {self.painter.fine: self.resolution // 2, self.painter.tint: self.resolution}

    def arrange(self) -> None:
        """Lay the filters out in memory as the convolutions want them."""
        self.to(memory_format=torch.channels_last)

    def calibrate(self, features: Tensor) -> None:
        """Take the styles' axes from real tiles' features: their principal components, partly whitened."""
        scale, mean = torch.std_mean(features, 0)
        self.feature_mean.copy_(mean)
        self.feature_scale.copy_(scale + 0.01 * scale.mean() + 1e-8)
        z = self.normalize(features).double()
        variances, axes = torch.linalg.eigh(z.T @ z / len(z))
        count = min(self.architecture.style_dim, self.feature_dim)
        variances, axes = variances.flip(0)[:count], axes.flip(1)[:, :count]
        axes = axes / (variances + 1e-4 * variances[0] + 1e-12) ** WHITENING
        self.components.zero_()[:, :count] = axes / ((z @ axes).square().mean().sqrt() + 1e-12)

    def styles(self, features: Tensor) -> Tensor:
        return (self.normalize(features) @ self.components)[:, None].expand(-1, self.slots, -1)

    def synthesize(self, features: Tensor, styles: Tensor, window_px: int | None = None) -> Tensor:
        window_px = self.checked_window(window_px)
        noise, grain = self.noise(features).tensor_split([thumbnail.MAPS], dim=1)
        with self.computing():
            sketches = self.sketcher(styles[:, 0], noise)
            return central(self.painter(sketches, grain, styles[:, 1:]), window_px)

    def noise(self, features: Tensor) -> Tensor:
        """Gaussian white noise that is a continuous function of the features, and carries no gradient."""
        with torch.autocast(features.device.type, enabled=False):
            phases = self.normalize(features.detach()) @ self.frequencies
        uniform = sines(phases, self.angles, self.angles.shape[-1]).asin() * (2 / math.pi)
        return math.sqrt(2) * torch.erfinv(0.999 * uniform)

    def computing(self) -> torch.autocast:
        half = self.precision not in (None, torch.float32)
        return torch.autocast(self.mean_style.device.type, self.precision if half else None, enabled=half)
