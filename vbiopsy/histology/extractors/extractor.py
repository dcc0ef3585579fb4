"""The extractor as the rest of vbiopsy sees it: tiles in, feature vectors of a known space out."""

from pathlib import Path
from typing import Literal, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from vbiopsy.core.device import full_precision
from vbiopsy.core.errors import InputError
from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.extractors.networks import TIMM, Network, load_frozen_network, load_network
from vbiopsy.histology.stain import normalize_stain
from vbiopsy.histology.tiles import Pixels, resize_tile
from vbiopsy.learn.dense import use_dense
from vbiopsy.learn.pixels import as_images

MAX_READERS = 8
BATCH_PIXELS = {"cpu": 16 * 224**2, "cuda": 128 * 224**2}


class Extractor(nn.Module):
    """Frozen, always in evaluation mode, and differentiable with respect to its input."""

    mean: Tensor
    std: Tensor

    def __init__(self, network: Network, space: FeatureSpace) -> None:
        super().__init__()
        self.network, self.space = network.module, space
        use_dense(self.network)
        self.register_buffer("mean", torch.tensor(network.mean).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(network.std).view(3, 1, 1), persistent=False)
        self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    @property
    def batch_size(self) -> int:
        return max(1, BATCH_PIXELS.get(self.mean.device.type, BATCH_PIXELS["cpu"]) // self.space.input_px**2)

    @property
    def readers(self) -> int:
        """How many threads it takes to keep this extractor supplied with tiles."""
        # One for each of torch's threads: a lone reader would hold up one of them, and the rest would wait for it.
        return min(MAX_READERS, max(1 if self.mean.is_cpu else 2, torch.get_num_threads()))

    def forward(self, images: Tensor) -> Tensor:
        """[n, 3, h, w] in [-1, 1], whole tiles or their central `space.window_px`, to [n, d]. Nothing is clamped."""
        space, (height, width) = self.space, images.shape[-2:]
        if height != width or width not in (space.tile_px, space.window_px):
            raise InputError(f"the extractor takes tiles of {space.tile_px} px, got {width}×{height}; resize them")
        start = (width - space.window_px) // 2
        window = images[..., start : start + space.window_px, start : start + space.window_px]
        if space.window_px != space.input_px:
            window = functional.interpolate(window, size=space.input_px, mode="bilinear", antialias=False)
        return self.network(((window + 1) / 2 - self.mean) / self.std)

    def embed(self, tiles: Pixels, *, normalize: bool = True) -> NDArray[np.float32]:
        """uint8 [n, h, w, 3] to float32 [n, d].

        A square of neither `tile_px` nor `window_px` is taken to show one whole tile, and is resized.
        `normalize=False` skips the space's stain normalization, which generated tiles do not need.
        """
        tiles = np.asarray(tiles)
        if tiles.dtype != np.uint8 or tiles.ndim != 4 or tiles.shape[3] != 3 or tiles.shape[1] != tiles.shape[2]:
            raise InputError(f"tiles must be square, as uint8 [n, h, w, 3]; got {tiles.dtype} {list(tiles.shape)}")
        features = np.empty((len(tiles), self.space.feature_dim), np.float32)
        for start in range(0, len(tiles), self.batch_size):
            batch = np.stack(
                [self.window(tile, normalize=normalize) for tile in tiles[start : start + self.batch_size]]
            )
            with torch.no_grad(), full_precision():
                images = as_images(batch, self.mean.device, self.mean.dtype)
                features[start : start + len(batch)] = self(images).float().cpu().numpy()
        return features

    def window(self, tile: Pixels, *, normalize: bool = True) -> Pixels:
        """The part of a square tile that the network sees, ready for it."""
        if len(tile) not in (self.space.tile_px, self.space.window_px):
            tile = resize_tile(tile, self.space.tile_px)
        if normalize:
            tile = normalize_stain(tile, self.space.stain)
        start = (len(tile) - self.space.window_px) // 2
        return tile[start : start + self.space.window_px, start : start + self.space.window_px]


def load_extractor(space: FeatureSpace, weights: Path | None = None) -> Extractor:
    """The extractor of `space`, on the CPU, from a local file or else the hub. Its `.space` has the weights' digest."""
    if space.window_px > space.tile_px:
        raise InputError(f"{space.input_px} px cannot be cropped from a tile of {space.tile_px} px; use fit: resize")
    network = load_frozen_network(space.extractor, space.input_px, weights)
    if space.weights_digest not in (None, network.digest):
        raise InputError(
            f"the weights of {space.extractor} in {weights or 'the hub cache'} are not those of this feature space "
            f"(digest {network.digest[:12]}, not {str(space.weights_digest)[:12]}); "
            "give the file that the pack was made with (the setting histology.extractor_weights)"
        )
    if (width := output_width(network, space.extractor, space.input_px)) != space.feature_dim:
        raise InputError(f"{space.extractor} gives {width} features, not {space.feature_dim}; correct feature_dim")
    return Extractor(network, space.model_copy(update={"weights_digest": network.digest}))


def timm_space(
    model: str,
    *,
    tile_um: float,
    tile_px: int,
    input_px: int | None = None,
    fit: Literal["crop", "resize"] = "crop",
    stain: Literal["none", "reinhard", "macenko"] = "none",
    weights: Path | None = None,
) -> FeatureSpace:
    """The space of a timm model's pooled output. It loads the model, to learn its width and digest."""
    extractor, input_px = TIMM + model.removeprefix(TIMM), input_px or tile_px
    network = load_network(extractor, input_px, weights)
    return FeatureSpace(
        extractor=extractor,
        weights_digest=network.digest,
        feature_dim=output_width(network, extractor, input_px),
        tile_um=tile_um,
        tile_px=tile_px,
        input_px=input_px,
        fit=fit,
        stain=stain,
    )


def output_width(network: Network, name: str, input_px: int) -> int:
    try:
        with torch.no_grad():
            return network.module.eval()(torch.zeros(1, 3, input_px, input_px)).shape[1]
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"{name} cannot take images of {input_px} px ({error}); choose another input_px") from error
