"""Finding what belongs to a folder: its model, its pack and its directions."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.explain.methods.directions import DIRECTIONS_FILE, Direction, load_directions
from vbiopsy.apps.explorer.confined import inside
from vbiopsy.apps.explorer.patients import PatientBook
from vbiopsy.core.errors import InputError
from vbiopsy.core.places import place_of
from vbiopsy.encoder.manifest import MANIFEST_FILE as MODEL_FILE
from vbiopsy.encoder.manifest import find_model, find_model_pack, read_model_manifest
from vbiopsy.histology.tiles import read_tile
from vbiopsy.packs.manifest import MANIFEST_FILE as PACK_FILE
from vbiopsy.packs.manifest import PUBLISHED_PACK
from vbiopsy.packs.pack import Pack
from vbiopsy.runs.config import Config
from vbiopsy.runs.latest import LatestRun

# Another device, or 16-bit drawing, changes a pixel by a level or two. Another generator changes it by tens.
_SAME_TILE_LEVELS = 3.0


def model_of(folder: Path, latest: LatestRun, given: Path | str | None) -> Path | None:
    """The applied model comes before the folder's own, which is then an earlier study's."""
    if given is not None:
        return find_model(given)
    if latest.model:
        applied = Path(place_of(latest.model))
        return applied if (applied / MODEL_FILE).is_file() else None
    return folder / "model" if (inside(folder, "model") / MODEL_FILE).is_file() else None


def pack_of(folder: Path, model: Path | None, config: Config, given: Path | str | None) -> Path | str | None:
    """A pack's name or folder; None for results that were made without one."""
    if model is not None:
        return find_model_pack(model, given) if given or read_model_manifest(model).pack else None
    if given is not None:
        return given
    for name in ("pack", ""):
        if (folder / name / PACK_FILE).is_file():
            return inside(folder, name)
    used_one = any((folder / name).exists() for name in ("tiles", "score_meanings.csv", DIRECTIONS_FILE))
    # Up to release 0.2.0, config.yaml did not record the default, which was the published pack.
    return config.pack or (PUBLISHED_PACK if used_one else None)


def require_drawn_by(pack: Pack, features: pd.DataFrame, book: PatientBook) -> None:
    """A folder does not always record its pack, and another of the same width would draw nonsense without an error."""
    for name in features.index:
        try:
            stored = read_tile(book.virtual_path(name))
        except InputError:
            continue  # that patient's page says so
        drawn = pack.reconstruct(features.loc[[name]])[0]
        if stored.shape == drawn.shape and np.abs(stored.astype(int) - drawn).mean() <= _SAME_TILE_LEVELS:
            return
        break
    raise InputError(f"the folder's tiles were not drawn by the pack {pack.name}; give their own with --pack")


def directions_of(folder: Path, pack: Pack, given: Sequence[Path | str]) -> list[Direction]:
    own = inside(folder, DIRECTIONS_FILE)
    found: dict[str, Direction] = {}
    for path in [own, *given] if own.exists() else given:
        for direction in load_directions(path, pack.space):
            name = f"{direction.name} ({path})" if direction.name in found else direction.name
            found[name] = replace(direction, name=name)
    return list(found.values())
