"""StyleGAN2, fed a feature vector in place of noise."""

from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from vbiopsy.gan import thumbnail
from vbiopsy.gan.architecture import published_channels
from vbiopsy.gan.layers import Dense, StyledConv, ToRGB, activate, central, upsample
from vbiopsy.gan.layout import DerivedLayout, StoredLayout, layer_sizes_px
from vbiopsy.gan.tile_generator import TileGenerator

SINGLY_FROM_PX = 256


def faster_singly(device: torch.device, tile_px: int) -> bool:
    """A CPU draws large tiles faster one at a time, and in far less memory."""
    return device.type == "cpu" and tile_px >= SINGLY_FROM_PX


class Generator(TileGenerator):
    """`variations` are fields of `Architecture`; without them this is the published network, with random weights."""

    def __init__(self, feature_dim: int = 768, resolution: int = 512, **variations: Any) -> None:
        super().__init__(feature_dim, resolution, **{"channels": published_channels(resolution), **variations})
        spec = self.architecture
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

    @property
    def slots(self) -> int:
        return len(self.convs) + 1

    @property
    def canvases_px(self) -> dict[nn.Module, int]:
        of_convs = dict(zip(self.convs, layer_sizes_px(self.architecture), strict=True))
        return of_convs | {to_rgb: 4 << level for level, to_rgb in enumerate(self.to_rgb)}

    def _draw(self, layouts: Tensor, styles: Tensor, window_px: int | None) -> Tensor:
        if styles.requires_grad or len(styles) < 2 or not faster_singly(styles.device, self.resolution):
            return self.synthesize(layouts, styles, window_px)
        pairs = zip(layouts.split(1), styles.split(1), strict=True)
        return torch.cat([self.synthesize(*pair, window_px) for pair in pairs])

    def styles(self, features: Tensor) -> Tensor:
        x = self.normalize(features)
        for layer in self.mapping:
            x = activate(layer(x))
        return x[:, None].expand(-1, self.slots, -1)

    def thumbnails(self, features: Tensor) -> Tensor:
        """[n, 3, 8, 8]: the large structures that a generator with a thumbnail draws for these features."""
        assert self.flow is not None, "this generator has no thumbnail"
        z = self.normalize(features)
        noise = self.layout.noise(z, 1, thumbnail.SIDE_PX).permute(0, 3, 1, 2)
        return self.flow(z, noise[:, : thumbnail.MAPS])

    def synthesize(
        self, features: Tensor, styles: Tensor, window_px: int | None = None, thumbnails: Tensor | None = None
    ) -> Tensor:
        if thumbnails is None and self.flow is not None:
            thumbnails = self.thumbnails(features)
        window_px = self.checked_window(window_px)
        z = self.normalize(features)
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

    def _sides_px(self, window_px: int) -> list[int]:
        """The side of the first input and of each layer's output: the receptive field of the window."""
        size_px, inset_px = self.resolution, (self.resolution - window_px) // 2
        sides_px = [size_px - 2 * inset_px]
        for conv in reversed(self.convs):
            size_px, inset_px = (size_px // 2, inset_px // 2 - 1) if conv.up else (size_px, inset_px - 1)
            inset_px = max(inset_px, -self.layout.margin_px)
            sides_px.append(size_px - 2 * inset_px)
        return sides_px[::-1]
