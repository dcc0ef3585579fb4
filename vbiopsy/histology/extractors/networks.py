"""A network with its weights in place: a published extractor, any timm model, or a CNN's textures."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.histology.extractors import dinov2
from vbiopsy.histology.extractors.catalog import IMAGENET_MEAN, IMAGENET_STD, find_published
from vbiopsy.histology.extractors.textures import Textures
from vbiopsy.histology.extractors.tokens import EarlyTokens
from vbiopsy.histology.extractors.weights import NoWeights, hub_file, is_learned, read_weights, weights_digest
from vbiopsy.learn.seeding import seeded

TIMM = "timm:"
TEXTURE = "texture:"
HUB = "hf-hub:"
USUAL_FILES = ("model.safetensors", "pytorch_model.bin")
USUAL_HEADS = ("head", "fc", "classifier")


@dataclass(frozen=True)
class Network:
    module: nn.Module
    digest: str
    mean: tuple[float, ...]
    std: tuple[float, ...]


def load_network(extractor: str, input_px: int, weights: Path | None) -> Network:
    with seeded():
        if extractor.startswith(TIMM):
            model, _, blocks = extractor.removeprefix(TIMM).partition("@")
            network = _load_timm(model, input_px, weights)
            return _cut_short(network, blocks) if blocks else network
        if extractor.startswith(TEXTURE):
            model, _, layers = extractor.removeprefix(TEXTURE).partition("@")
            return with_textures(_load_timm(model, input_px, weights), layers.split("+"), input_px)
        return _load_published(extractor, weights)


def load_frozen_network(extractor: str, input_px: int, weights: Path | None) -> Network:
    """For a caller that only passes images through it, and so needs none of timm's structure."""
    whole = TIMM + dinov2.MODEL
    blocks_of: dict[str, int | None] = {whole: None} | {f"{whole}@{n}": n for n in range(1, dinov2.BLOCKS + 1)}
    if extractor in blocks_of and input_px % dinov2.PATCH_PX == 0:
        tensors = read_weights(weights or hub_file(dinov2.REPOSITORY, *USUAL_FILES))
        if weights_digest(tensors) == dinov2.DIGEST:
            with seeded():
                module = dinov2.SmallDinov2(tensors, input_px, blocks_of[extractor])
            return Network(module, dinov2.DIGEST, IMAGENET_MEAN, IMAGENET_STD)
    return load_network(extractor, input_px, weights)


def with_textures(network: Network, layers: Sequence[str], input_px: int) -> Network:
    return replace(network, module=Textures(network.module, layers, input_px))


def _cut_short(network: Network, blocks: str) -> Network:
    if not blocks.isdecimal():
        raise InputError(f"@{blocks} is not a number of blocks; write timm:<model>@6, or texture:<model>@{blocks}")
    return replace(network, module=EarlyTokens(network.module, int(blocks)))


def _load_published(name: str, weights: Path | None) -> Network:
    published = find_published(name)
    path = weights or hub_file(published.repository, published.filename)
    tensors = read_weights(path)
    module = published.build()
    _fill(module, published.rename(tensors), USUAL_HEADS, f"{path} does not hold the weights of {name}")
    return Network(module, weights_digest(tensors), published.mean, published.std)


def _load_timm(model: str, input_px: int, weights: Path | None) -> Network:
    module = build_timm(model, input_px, weights)
    config = module.pretrained_cfg
    path = weights or _default_weights(model, config)
    tensors = read_weights(path)
    digest = weights_digest(tensors)
    problem = f"{path} does not hold the weights of {model}"
    # timm's own loader would pass over missing tensors and leave them random, so only its converter is used.
    # That renames old checkpoints and resamples position embeddings to the input size.
    convert = getattr(sys.modules[type(module).__module__], "checkpoint_filter_fn", None)
    if convert and _unfilled(module, tensors):
        try:
            tensors = convert(tensors, module)
        except (RuntimeError, LookupError, AttributeError, ValueError) as error:
            raise InputError(f"{problem} ({error})", "check the file and the model's name") from error
    heads = config.get("classifier") or USUAL_HEADS
    _fill(module, tensors, (heads,) if isinstance(heads, str) else tuple(heads), problem)
    return Network(module, digest, config.get("mean", IMAGENET_MEAN), config.get("std", IMAGENET_STD))


def build_timm(model: str, input_px: int, weights: Path | None = None) -> Any:
    """The model without its classifier, with random weights. `hf-hub:owner/name` is built from its config.json."""
    import timm

    source = model
    if model.startswith(HUB):
        beside = weights is not None and weights.with_name("config.json").is_file()
        config = weights if weights and beside else hub_file(model.removeprefix(HUB), "config.json")
        source = f"local-dir:{config.parent}"
    elif not timm.is_model(model):
        raise InputError(f"timm has no model named {model!r}", "see timm.list_models(), or use hf-hub:<owner>/<name>")
    try:
        module: Any = timm.create_model(source, num_classes=0)
        if module.pretrained_cfg.get("fixed_input_size"):
            module = timm.create_model(source, num_classes=0, img_size=input_px)
    except (RuntimeError, LookupError, TypeError, ValueError, AssertionError) as error:
        raise InputError(f"timm cannot build {model} for {input_px} px ({error})", "check the name and size") from error
    return module


def _default_weights(model: str, config: dict[str, Any]) -> Path:
    repository = model.removeprefix(HUB) if model.startswith(HUB) else config.get("hf_hub_id")
    if not repository:
        raise NoWeights(f"timm has no weights for {model} on the hub")
    named = config.get("hf_hub_filename")
    return hub_file(repository, *([named] if named else USUAL_FILES))


def _unfilled(module: nn.Module, tensors: dict[str, Tensor]) -> list[str]:
    return [
        name
        for name, wanted in module.state_dict().items()
        if is_learned(name, wanted) and (name not in tensors or tensors[name].shape != wanted.shape)
    ]


def _fill(module: nn.Module, tensors: dict[str, Tensor], heads: tuple[str, ...], problem: str) -> None:
    """Load every tensor. Only a classifier's may be left over: any other would mean another architecture."""
    if unfilled := _unfilled(module, tensors):
        raise InputError(f"{problem} (missing or of another shape: {some_of(unfilled, 3)})", "check the file")
    left_over = module.load_state_dict(tensors, strict=False, assign=True).unexpected_keys
    if unused := [name for name in left_over if not name.startswith(tuple(f"{head}." for head in heads))]:
        raise InputError(f"{problem} (the model has no place for {some_of(unused, 3)})", "check the file")
