"""StyleGAN2, fed a feature vector in place of noise: [n, d] -> [n, 3, h, w] in about [-1, 1]."""

from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_file
from vbiopsy.core.settings import explain
from vbiopsy.gan import thumbnail
from vbiopsy.gan.architecture import Architecture, published_channels
from vbiopsy.gan.layers import EPSILON, Dense, StyledConv, ToRGB, activate, central, upsample
from vbiopsy.gan.layout import DerivedLayout, StoredLayout, layer_sizes_px

ARCHITECTURE_FILE = "generator.json"
WEIGHTS_FILE = "generator.safetensors"
SINGLY_FROM_PX = 256
"""A CPU draws tiles of this size faster one at a time, and in far less memory."""


class Generator(nn.Module):
    """`variations` are fields of `Architecture`; without them this is the published network, with random weights.

    Weights, styles and the image are float32. Set `precision` to run the convolutions in a 16-bit type.
    """

    feature_mean: Tensor
    feature_scale: Tensor
    mean_style: Tensor

    def __init__(self, feature_dim: int = 768, resolution: int = 512, **variations: Any) -> None:
        super().__init__()
        fields = {"channels": published_channels(resolution), **variations}
        try:
            self.architecture = spec = Architecture(feature_dim=feature_dim, resolution=resolution, **fields)
        except ValidationError as error:
            raise InputError(f"no such generator can be built ({explain(error)})") from error
        self.feature_dim, self.resolution = feature_dim, resolution
        self.precision: torch.dtype | None = None
        self.mapping = nn.ModuleList(
            Dense(spec.style_dim if layer else feature_dim, spec.style_dim, spec.mapping_rate)
            for layer in range(spec.mapping_layers)
        )
        self.layout = DerivedLayout(spec) if spec.layout_maps else StoredLayout(spec)
        widths = [width for width in spec.channels for _ in range(2)]
        self.flow = thumbnail.ThumbnailFlow(feature_dim) if spec.thumbnail else None
        self._guided_px = {
            layer: size_px
            for layer, size_px in enumerate(layer_sizes_px(spec))
            if spec.thumbnail and thumbnail.SIDE_PX <= size_px < resolution
        }
        conv = partial(StyledConv, style_dim=spec.style_dim, clamp=spec.clamp, layout_maps=spec.layout_maps)
        self.convs = nn.ModuleList(
            conv(before, after, up=layer % 2 == 1, guide_maps=thumbnail.MAPS if layer in self._guided_px else 0)
            for layer, (before, after) in enumerate(pairwise(widths))
        )
        self.to_rgb = nn.ModuleList(ToRGB(width, spec.style_dim, spec.clamp) for width in spec.channels)
        self.register_buffer("mean_style", torch.zeros(spec.style_dim))
        if spec.standardize:
            self.register_buffer("feature_mean", torch.zeros(feature_dim))
            self.register_buffer("feature_scale", torch.ones(feature_dim))

    def forward(self, features: Tensor, window_px: int | None = None) -> Tensor:
        """With `window_px`, only that central square is computed; it equals the crop of the whole tile."""
        with torch.autocast(features.device.type, enabled=False):
            styles = self.styles(features)
            if not styles.is_cpu or styles.requires_grad or self.resolution < SINGLY_FROM_PX or len(styles) < 2:
                return self.synthesize(features, styles, window_px)
            pairs = zip(features.split(1), styles.split(1), strict=True)
            return torch.cat([self.synthesize(*pair, window_px) for pair in pairs])

    def styles(self, features: Tensor) -> Tensor:
        """[n, slots, style_dim]: the same style in every slot."""
        x = self._normalize(features)
        for layer in self.mapping:
            x = activate(layer(x))
        return x[:, None].expand(-1, len(self.convs) + 1, -1)

    def thumbnails(self, features: Tensor) -> Tensor:
        """[n, 3, 8, 8]: the large structures that a generator with a thumbnail draws for these features."""
        assert self.flow is not None, "this generator has no thumbnail"
        z = self._normalize(features)
        noise = self.layout.noise(z, 1, thumbnail.SIDE_PX).permute(0, 3, 1, 2)
        return self.flow(z, noise[:, : thumbnail.MAPS])

    def synthesize(
        self, features: Tensor, styles: Tensor, window_px: int | None = None, thumbnails: Tensor | None = None
    ) -> Tensor:
        """Draw from styles, which may be mixed or edited. `features` decide only the layout."""
        if thumbnails is None and self.flow is not None:
            thumbnails = self.thumbnails(features)
        window_px = self.resolution if window_px is None else window_px
        z = self._normalize(features)
        start_px, *sides_px = self._sides_px(window_px)
        x = central(self.layout.start(z), start_px).to(self.precision or z.dtype, memory_format=torch.channels_last)
        image = z.new_zeros(())
        for layer, (conv, side_px) in enumerate(zip(self.convs, sides_px, strict=True)):
            guide = None
            if thumbnails is not None and layer in self._guided_px:
                guide = thumbnail.enlarge(thumbnails, self._guided_px[layer], side_px).permute(0, 2, 3, 1)
            x = conv(x, styles[:, layer], self.layout.noise(z, layer, side_px), guide)
            if layer % 2 == 0:
                detail = self.to_rgb[layer // 2](x, styles[:, layer + 1])
                image = detail + upsample(image, side_px) if layer else detail
        return central(image, window_px)

    def _normalize(self, features: Tensor) -> Tensor:
        if features.ndim != 2 or features.shape[1] != self.feature_dim:
            raise InputError(
                f"the generator takes features of shape [n, {self.feature_dim}], got {list(features.shape)}; "
                "use features from this pack's extractor"
            )
        features = features.to(self.mean_style.dtype)
        if self.architecture.standardize:
            return (features - self.feature_mean) / self.feature_scale
        return features * (features.square().mean(1, keepdim=True) + EPSILON).rsqrt()

    def _sides_px(self, window_px: int) -> list[int]:
        """The side of the first input and of each layer's output: the receptive field of the window."""
        if not 0 < window_px <= self.resolution:
            raise InputError(f"window_px must be from 1 to the tile's {self.resolution} px, got {window_px}")
        size_px, inset_px = self.resolution, (self.resolution - window_px) // 2
        sides_px = [size_px - 2 * inset_px]
        for conv in reversed(self.convs):
            size_px, inset_px = (size_px // 2, inset_px // 2 - 1) if conv.up else (size_px, inset_px - 1)
            inset_px = max(inset_px, -self.layout.margin_px)
            sides_px.append(size_px - 2 * inset_px)
        return sides_px[::-1]


def to_uint8(images: Tensor) -> np.ndarray:
    """[n, 3, h, w] in about [-1, 1] -> uint8 [n, h, w, 3], truncating as the published code does."""
    levels = ((images.detach().float() + 1) * 127.5).clamp(0, 255).to(torch.uint8)
    return levels.permute(0, 2, 3, 1).contiguous().cpu().numpy()


def save_generator(generator: Generator, folder: Path) -> None:
    generator.architecture.write(folder / ARCHITECTURE_FILE)
    with atomic_file(folder / WEIGHTS_FILE) as temporary:
        temporary.write_bytes(save({name: value.contiguous() for name, value in generator.state_dict().items()}))


def load_generator(folder: Path) -> Generator:
    """The generator in `folder`, frozen and on the CPU."""
    architecture = Architecture.read(folder / ARCHITECTURE_FILE)
    try:
        return with_weights(architecture, load_file(folder / WEIGHTS_FILE))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise InputError(
            f"{folder / WEIGHTS_FILE} is not the weights of this generator ({error}); copy or make the pack again"
        ) from error


def with_weights(architecture: Architecture, weights: dict[str, Tensor]) -> Generator:
    """A frozen generator that holds these tensors. It allocates nothing else and draws no random number."""
    with torch.device("meta"):
        generator = Generator(**architecture.model_dump())
    generator.load_state_dict(weights, assign=True)
    for layer in generator.modules():
        if isinstance(layer, StyledConv):
            layer.arrange()
    return generator.requires_grad_(False).eval()
