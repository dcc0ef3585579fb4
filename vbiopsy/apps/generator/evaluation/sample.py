"""A sample of real tiles, spread over the patients, and its reconstruction."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import pandas as pd

from vbiopsy.classifiers.settings import Cutting
from vbiopsy.core.progress import track
from vbiopsy.histology.inputs import HistologyFiles
from vbiopsy.histology.stain import normalize_stain
from vbiopsy.inputs.file_table import FileTable
from vbiopsy.inputs.labelled_tiles import GroupedTiles, read_grouped_tiles
from vbiopsy.learn.tile_sets import Tiles, TileSet, batches
from vbiopsy.packs.pack import Pack
from vbiopsy.runs.config import Config

TILES_AT_ONCE = 32


@dataclass(frozen=True)
class Drawn:
    tiles: np.ndarray
    """Kept on disk, since large tiles would fill the memory."""
    features: np.ndarray


def read_sample(
    found: HistologyFiles, files: FileTable, most: int, mpp: float | None, roi: Path | None, pack: Pack, config: Config
) -> GroupedTiles:
    """At the pack's size and stain, which is how its generator draws them. Files outside the sample are not opened."""
    chosen = files.rows.index[_evenly(files.groups[files.rows.index].to_numpy(), most, config.seed)]
    space = pack.space
    each = math.ceil(most / max(len(chosen), 1))
    cutting = Cutting(tile_px=space.tile_px, tile_um=space.tile_um, mpp=mpp, roi=roi, max_tiles=each)
    read = read_grouped_tiles(
        found, replace(files, rows=files.rows.loc[chosen]), cutting, config.histology, config.seed
    )
    sample = read.rows(_evenly(read.groups, most, config.seed))
    notes = list(sample.notes)
    if len(chosen) < len(files.rows):
        notes.append(f"{len(chosen):,} of the {len(files.rows):,} files were sampled.")
    tiles = sample.tiles
    if space.stain != "none":
        tiles = TileSet(lambda row: normalize_stain(sample.tiles[row], space.stain), len(sample)).cached()
        notes.append("Real tiles are stain-normalized as in the pack.")
    return replace(sample, tiles=tiles, notes=tuple(notes))


def embed_tiles(tiles: Tiles, pack: Pack) -> np.ndarray:
    parts = batches(tiles, TILES_AT_ONCE, "Extracting features")
    return np.vstack([pack.extractor.embed(batch, normalize=False) for _, batch in parts])


def draw_tiles(features: np.ndarray, pack: Pack, scratch: Path) -> Drawn:
    with TemporaryFile(dir=scratch) as file:  # The mapping outlives the file's name and handle.
        tiles = np.memmap(file, np.uint8, "w+", shape=(len(features), pack.space.tile_px, pack.space.tile_px, 3))
    for start in track(range(0, len(features), TILES_AT_ONCE), "Drawing tiles"):
        tiles[start : start + TILES_AT_ONCE] = pack.reconstruct(features[start : start + TILES_AT_ONCE], together=True)
    return Drawn(np.asarray(tiles), embed_tiles(tiles, pack))


def _evenly(groups: np.ndarray, most: int, seed: int) -> np.ndarray:
    """Positions, taken from each group in turn."""
    shuffled = pd.Series(groups).sample(frac=1, random_state=np.random.default_rng(seed))
    return np.sort(shuffled.groupby(shuffled).cumcount().sort_values(kind="stable").index[:most])
