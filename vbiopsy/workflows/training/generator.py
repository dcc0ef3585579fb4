"""`vbiopsy train generator`: a folder of tiles becomes a pack that draws such tiles from their features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import pandas as pd
from pydantic import ValidationError

from vbiopsy.core.device import pick_device
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.progress import track
from vbiopsy.core.settings import explain
from vbiopsy.gan.crops import TileSource
from vbiopsy.gan.settings import DEFAULT_EXTRACTOR, GeneratorTraining, TileGeometry
from vbiopsy.histology.extractors import load_extractor, published_space, timm_space
from vbiopsy.histology.extractors.extractor import Extractor
from vbiopsy.histology.extractors.networks import TIMM
from vbiopsy.histology.inputs import find_histology
from vbiopsy.histology.tiles import read_tile
from vbiopsy.packs.saving import save_pack
from vbiopsy.report.page import Section, Table, render_page
from vbiopsy.workflows.config import ConfigSource, resolve_config
from vbiopsy.workflows.folder import ResultsFolder
from vbiopsy.workflows.training.generator_fit import fit_generator, progress_section

CACHE_BYTES = 2**30
LEAST_TILES = 2


@dataclass(frozen=True)
class TrainedGenerator:
    folder: Path
    pack: Path
    headline: str
    failures: tuple[str, ...]


def train_generator(
    tiles: str | Path,
    *,
    out: str | Path,
    extractor: str = DEFAULT_EXTRACTOR,
    tile_um: float | None = None,
    tile_px: int | None = None,
    input_px: int | None = None,
    mpp: float | None = None,
    critic_weights: str | Path | None = None,
    config: ConfigSource = None,
    seed: int | None = None,
    device: str | None = None,
    **training: object,
) -> TrainedGenerator:
    """Train on the images under `tiles`, and write `out/pack`. Repeat the call to resume after an interruption.

    Each image is one tile, unless `mpp` gives its µm per pixel: then fresh crops of `tile_um` are drawn from it.
    `training` takes the fields of `GeneratorTraining`.
    """
    resolved = resolve_config(config, seed=seed, device=device)
    try:
        settings = GeneratorTraining.model_validate(
            {key: value for key, value in training.items() if value is not None}
        )
        geometry = TileGeometry(tile_um=tile_um, tile_px=tile_px, input_px=input_px, mpp=mpp)
    except ValidationError as error:
        raise InputError(f"{explain(error)}; see `vbiopsy train generator --help`") from error
    found = find_histology(Path(tiles), skip=Path(out))
    if found.kind != "tile":
        raise InputError(f"{tiles} holds {found.kind}s, and a generator is trained on tiles; give a folder of images")
    weights = resolved.histology.extractor_weights

    with ResultsFolder(out, "train generator") as folder:
        pack = folder.path / "pack"
        if pack.exists():
            raise InputError(f"{pack} exists, and a pack is never overwritten; to train on, move it elsewhere first")
        network = _extractor(extractor, geometry, weights)
        space = network.space
        sources, failures = _sources(found.files, space.tile_um / mpp if mpp else None)
        stamps = [(path.relative_to(found.root).as_posix(), path.stat().st_size) for path in sources]
        generator = fit_generator(
            list(sources.values()),
            network,
            settings,
            folder,
            data_identity=[stamps, mpp],
            seed=resolved.seed,
            device=pick_device(resolved.device),
            critic_weights=Path(critic_weights) if critic_weights else None,
        )
        headline = (
            f"Trained with the {settings.recipe} recipe on {settings.images:,} tiles from {len(sources):,} images"
        )
        details = f"{headline}.\n\n```json\n{settings.model_dump_json(indent=1)}\n```\n\nSeed: {resolved.seed}\n"
        save_pack(
            pack,
            name=folder.path.resolve().name,
            space=space,
            generator=generator,
            description=f"{headline}.",
            card=details,
            extractor_weights=weights,
        )
        sections = [progress_section(folder)]
        if failures:
            sections.append(Section("Left out", [Table(pd.DataFrame({"problem": failures}), "Images not used.")]))
        folder.write_text("report.html", render_page("Generator training", sections, found.notes))
    return TrainedGenerator(folder.path, pack, f"{headline}; use it with --pack {pack}", tuple(failures))


def _extractor(name: str, geometry: TileGeometry, weights: Path | None) -> Extractor:
    if not name.startswith(TIMM):
        space = published_space(name)
        if geometry.input_px not in (None, space.input_px):
            raise InputError(f"{name} takes {space.input_px} px, not {geometry.input_px}; leave out --input-px")
        sizes = geometry.model_dump(include={"tile_um", "tile_px"}, exclude_none=True)
        return load_extractor(space.model_copy(update=sizes), weights)
    if geometry.tile_um is None:
        raise InputError("a pack must record how much tissue a tile shows; give its side in µm with --tile-um")
    tile_px = geometry.tile_px or 128
    input_px = geometry.input_px or tile_px * 7 // 8
    space = timm_space(name, tile_um=geometry.tile_um, tile_px=tile_px, input_px=input_px, weights=weights)
    return load_extractor(space, weights)


def _sources(files: Sequence[Path], crop_px: float | None) -> tuple[dict[Path, TileSource], list[str]]:
    """Every image is decoded once now, so that a damaged one cannot stop the training hours later."""
    shapes, failures = {}, []
    for path in track(files, "Checking the tiles"):
        try:
            shapes[path] = _usable_shape(path, crop_px)
        except InputError as error:
            failures.append(str(error))
    if len(shapes) < (1 if crop_px else LEAST_TILES):
        raise InputError(f"too few usable images ({len(shapes)}): {some_of(failures, 2) or 'give a folder of tiles'}")
    read = lru_cache(CACHE_BYTES // max(3 * height * width for height, width in shapes.values()))(read_tile)
    return {
        path: TileSource(partial(read, path), (crop_px or height,) * 2, height * width if crop_px else 1)
        for path, (height, width) in shapes.items()
    }, failures


def _usable_shape(path: Path, crop_px: float | None) -> tuple[int, int]:
    height, width, _ = read_tile(path).shape
    if crop_px is None and height != width:
        raise InputError(f"{path} is {width}×{height} px, so it is not one tile; give --mpp to train on crops of it")
    if crop_px is not None and not 1 <= round(crop_px) <= min(height, width):
        raise InputError(f"{path} is {width}×{height} px, but a tile is {crop_px:.0f} px; check --mpp and --tile-um")
    return height, width
