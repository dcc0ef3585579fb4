"""Opening an index for writing, and settling its feature space."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from vbiopsy.apps.search.index.manifest import Manifest, is_index, read_manifest
from vbiopsy.apps.search.index.writer import IndexWriter
from vbiopsy.core.device import pick_device
from vbiopsy.core.errors import InputError
from vbiopsy.core.places import alias_of
from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.bags import read_bag_header
from vbiopsy.histology.extractors import load_extractor
from vbiopsy.histology.inputs import HistologyFiles
from vbiopsy.histology.settings import DEFAULT_TEXTURES
from vbiopsy.inputs.space_choice import ChosenSpace, SpaceChoice
from vbiopsy.runs.config import Config


def open_writer(folder: Path, found: HistologyFiles, choice: SpaceChoice, config: Config) -> IndexWriter:
    stored = read_manifest(folder) if is_index(folder) else None
    weights = config.histology.extractor_weights or (stored.local_weights if stored else None)
    if stored and choice.extractor:
        sizes = choice.resized(stored.space)
        choice = replace(choice, tile_um=sizes.tile_um, tile_px=sizes.tile_px)
    if stored and not (choice.extractor or choice.pack):
        chosen = ChosenSpace(choice.resized(stored.space), weights)
    elif choice.extractor or choice.pack or config.pack:
        chosen = choice.resolve(config.pack, weights)
    elif found.kind == "bag":
        chosen = ChosenSpace(choice.resized(_space_of_bags(found, config)), weights)
    else:
        chosen = replace(choice, extractor=DEFAULT_TEXTURES).resolve(None, weights)
    differences = stored.space.differences(chosen.space) if stored else ()
    if differences:
        raise InputError(
            f"the index {folder} is in another feature space than the one asked for ({'; '.join(differences)}); "
            "leave out --extractor, --pack, --tile-um and --tile-px, or start another index"
        )
    space = stored.space if stored else chosen.space
    extractor = None
    if found.kind != "bag":
        extractor = (chosen.extractor or load_extractor(space, chosen.weights)).to(pick_device(config.device))
        space = extractor.space
    local = alias_of(chosen.weights) if chosen.weights else stored and stored.extractor_weights
    manifest = (stored or Manifest(space=space)).model_copy(update={"space": space, "extractor_weights": local})
    return IndexWriter(folder, manifest, extractor)


def _space_of_bags(found: HistologyFiles, config: Config) -> FeatureSpace:
    """That of the first bag that can be read; if none can, the last one says why."""
    stated = config.histology.stated_space(None)
    for file in found.files[:-1]:
        with suppress(InputError):
            return read_bag_header(file, stated).space
    return read_bag_header(found.files[-1], stated).space
