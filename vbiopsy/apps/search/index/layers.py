"""Textures of several layers at once, upright and turned, for choosing among them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from vbiopsy.histology.extractors import Extractor
from vbiopsy.histology.extractors.naming import texture_layers

Views = tuple[np.ndarray, np.ndarray]
"""Each tile's vector upright, and turned by 90°."""


def both_views(extractor: Extractor, tiles: Sequence[np.ndarray]) -> Views:
    return extractor.embed(np.stack(tiles)), extractor.embed(np.rot90(np.stack(tiles), axes=(1, 2)))


def layer_textures(
    backbone: str, tiles: Sequence[np.ndarray], layers: Sequence[str], weights: Path | None, device: torch.device
) -> dict[str, Views]:
    """By the name of each layer's extractor. With no `layers`, the end of every stage."""
    extractor = texture_layers(backbone, layers, tile_px=len(tiles[0]), weights=weights).to(device)
    network, _, joined = extractor.space.extractor.partition("@")
    names = [f"{network}@{layer}" for layer in joined.split("+")]
    upright, turned = (np.split(view, len(names), axis=1) for view in both_views(extractor, tiles))
    return dict(zip(names, zip(upright, turned, strict=True), strict=True))
