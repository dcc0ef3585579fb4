"""What every generator does: features [n, d] -> tiles [n, 3, h, w] in about [-1, 1]."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from pydantic import ValidationError
from torch import Tensor, nn

from vbiopsy.core.errors import InputError
from vbiopsy.core.settings import explain
from vbiopsy.gan.architecture import Architecture
from vbiopsy.gan.layers import EPSILON


class TileGenerator(nn.Module, ABC):
    """Weights, styles and the image are float32. Set `precision` to run the convolutions in a 16-bit type."""

    feature_mean: Tensor
    feature_scale: Tensor
    mean_style: Tensor

    def __init__(self, feature_dim: int, resolution: int, **fields: Any) -> None:
        super().__init__()
        try:
            self.architecture = Architecture(feature_dim=feature_dim, resolution=resolution, **fields)
        except ValidationError as error:
            raise InputError(f"no such generator can be built ({explain(error)})") from error
        self.feature_dim, self.resolution = feature_dim, resolution
        self.precision: torch.dtype | None = None
        self.register_buffer("mean_style", torch.zeros(self.architecture.style_dim))
        if self.architecture.standardize:
            self.register_buffer("feature_mean", torch.zeros(feature_dim))
            self.register_buffer("feature_scale", torch.ones(feature_dim))

    @property
    @abstractmethod
    def slots(self) -> int:
        """How many styles a tile has, from the coarsest layers' to the finest."""

    @property
    @abstractmethod
    def canvases_px(self) -> dict[nn.Module, int]:
        """The layers that a style changes, each with the side of the part of its output that covers the tile."""

    @abstractmethod
    def styles(self, features: Tensor) -> Tensor:
        """[n, slots, style_dim]: the same style in every slot."""

    @abstractmethod
    def synthesize(self, features: Tensor, styles: Tensor, window_px: int | None = None) -> Tensor:
        """Draw the tile, or its central `window_px`, from styles. `features` decide only the layout."""

    def forward(self, features: Tensor, window_px: int | None = None, layouts: Tensor | None = None) -> Tensor:
        """With `window_px`, only that central square. `layouts` are other features, whose layouts the tiles take."""
        with torch.autocast(features.device.type, enabled=False):
            return self._draw(features if layouts is None else layouts.to(features), self.styles(features), window_px)

    def _draw(self, layouts: Tensor, styles: Tensor, window_px: int | None) -> Tensor:
        return self.synthesize(layouts, styles, window_px)

    def normalize(self, features: Tensor) -> Tensor:
        if features.ndim != 2 or features.shape[1] != self.feature_dim:
            raise InputError(
                f"the generator takes features of shape [n, {self.feature_dim}], got {list(features.shape)}; "
                "use features from this pack's extractor"
            )
        features = features.to(self.mean_style.dtype)
        if self.architecture.standardize:
            return (features - self.feature_mean) / self.feature_scale
        return features * (features.square().mean(1, keepdim=True) + EPSILON).rsqrt()

    def checked_window(self, window_px: int | None) -> int:
        if window_px is not None and not 0 < window_px <= self.resolution:
            raise InputError(f"window_px must be from 1 to the tile's {self.resolution} px, got {window_px}")
        return window_px or self.resolution
