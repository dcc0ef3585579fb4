"""An extractor as a user names it, where no pack says which to use."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from vbiopsy.core.errors import InputError
from vbiopsy.core.settings import explain
from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.extractors.catalog import published_space
from vbiopsy.histology.extractors.extractor import Extractor, load_extractor, output_width
from vbiopsy.histology.extractors.networks import TEXTURE, TIMM, Network, load_network, with_textures
from vbiopsy.histology.extractors.textures import TEXTURE_DIM, middle_layer, stage_layers
from vbiopsy.histology.settings import TEXTURE_TILE_PX, TEXTURE_TILE_UM
from vbiopsy.histology.tiles import MAX_TILE_PX


def named_extractor(
    name: str, tile_um: float | None = None, tile_px: int | None = None, weights: Path | None = None
) -> Extractor:
    """A published extractor in its usual space, or `timm:<model>` or `texture:<model>[@<layer>]` on whole tiles."""
    if not name.startswith((TIMM, TEXTURE)):
        return load_extractor(resized_space(published_space(name), tile_um, tile_px), weights)
    space = _whole_tiles(name, tile_um, tile_px)
    if name.startswith(TIMM):
        network = load_network(name, space.input_px, weights)
        return _extractor(network, space, name, output_width(network, name, space.input_px))
    model, _, layer = name.partition("@")
    return texture_layers(model, [layer] if layer else None, tile_um, tile_px, weights)


def texture_layers(
    model: str,
    layers: Sequence[str] | None,
    tile_um: float | None = None,
    tile_px: int | None = None,
    weights: Path | None = None,
) -> Extractor:
    """Textures of several layers side by side, from one pass. None is the middle layer, and () every stage's last."""
    model = model.removeprefix(TIMM).removeprefix(TEXTURE)
    space = _whole_tiles(model, tile_um, tile_px)
    network = load_network(TIMM + model, space.input_px, weights)
    if not layers:
        middle = middle_layer(network.module)
        layers = [middle] if layers is None else list(stage_layers(network.module))
    layers = list(dict.fromkeys(layers))
    name = f"{TEXTURE}{model}@{'+'.join(layers)}"
    return _extractor(with_textures(network, layers, space.input_px), space, name, TEXTURE_DIM * len(layers))


def _extractor(network: Network, space: FeatureSpace, name: str, width: int) -> Extractor:
    known = {"extractor": name, "weights_digest": network.digest, "feature_dim": width}
    return Extractor(network, space.model_copy(update=known))


def _whole_tiles(name: str, tile_um: float | None, tile_px: int | None) -> FeatureSpace:
    usual = FeatureSpace(
        extractor=name, feature_dim=1, tile_um=TEXTURE_TILE_UM, tile_px=TEXTURE_TILE_PX, input_px=1, fit="resize"
    )
    space = resized_space(usual, tile_um, tile_px)
    return space.model_copy(update={"input_px": space.tile_px})


def resized_space(space: FeatureSpace, tile_um: float | None, tile_px: int | None) -> FeatureSpace:
    if tile_px and tile_px > MAX_TILE_PX:
        raise InputError(f"tile_px is {tile_px}, over the limit of {MAX_TILE_PX}; use smaller tiles")
    given = {key: value for key, value in (("tile_um", tile_um), ("tile_px", tile_px)) if value is not None}
    try:
        return FeatureSpace.model_validate(space.model_dump() | given)
    except ValidationError as error:
        raise InputError(f"{explain(error)}; give a tile's side in µm and in pixels") from error
