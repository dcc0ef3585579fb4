"""The network under a classifier's head, and which of its weights learn."""

from pathlib import Path
from typing import Any

import torch
from torch import nn

from vbiopsy.classifiers.model import ClassifierSpec, TileClassifier
from vbiopsy.classifiers.settings import ClassifierSettings, Stain
from vbiopsy.core.errors import InputError
from vbiopsy.histology.extractors.catalog import find_published
from vbiopsy.histology.extractors.networks import TIMM, Network, build_timm, load_network
from vbiopsy.histology.extractors.weights import NoWeights
from vbiopsy.learn.seeding import seeded
from vbiopsy.scoring.targets import Target


def build_backbone(backbone: str, tile_px: int) -> nn.Module:
    """With random weights."""
    with seeded():
        if backbone.startswith(TIMM):
            return build_timm(backbone.removeprefix(TIMM), tile_px)
        return find_published(backbone).build()


def load_backbone(backbone: str, tile_px: int, weights: Path | None) -> Network:
    """`load_network`, with messages that name the option --weights."""
    try:
        return load_network(backbone, tile_px, weights)
    except NoWeights as error:
        raise NoWeights(error.cause, error.on_hub, "--weights") from error


def new_classifier(
    backbone: str,
    targets: tuple[Target, ...],
    *,
    tile_px: int,
    tile_um: float | None = None,
    stain: Stain = "none",
    weights: Path | None = None,
) -> TileClassifier:
    """The pretrained backbone, or that in `weights`, under a head of zeros."""
    network = load_backbone(backbone, tile_px, weights)
    try:
        with torch.no_grad():
            width = network.module.eval()(torch.zeros(1, 3, tile_px, tile_px)).shape[1]
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"{backbone} cannot take tiles of {tile_px} px ({error}); choose another --tile-px") from error
    spec = ClassifierSpec(
        backbone=backbone,
        feature_dim=width,
        tile_px=tile_px,
        tile_um=tile_um,
        stain=stain,
        mean=network.mean,
        std=network.std,
        targets=targets,
    )
    return TileClassifier(network.module, spec)


def learning_parameters(network: Any, settings: ClassifierSettings) -> list[nn.Parameter]:
    """All of them, or those after the stage that precedes the last `last_stages`."""
    parameters = dict(network.named_parameters())
    if settings.layers == "all":
        return list(parameters.values())
    if not hasattr(network, "feature_info"):
        raise InputError(f"the backbone {type(network).__name__} does not list its stages; use --layers head or all")
    # timm names the module that ends each stage. That may be one without weights, such as an activation.
    modules = [name for name, _ in network.named_modules()]
    ends = [stage["module"] for stage in network.feature_info if stage["module"] in modules]
    if settings.last_stages >= len(ends):
        return list(parameters.values())
    end = ends[-settings.last_stages - 1]
    last_frozen = max(position for position, name in enumerate(modules) if f"{name}.".startswith(f"{end}."))
    learning = set(modules[last_frozen + 1 :])
    return [parameter for name, parameter in parameters.items() if name.rpartition(".")[0] in learning]
