"""Tiles and slides, cut anew from the bundled crops of real tumors."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands.inputs import SEED
from vbiopsy.histology.examples import CROP_UM, EXAMPLES
from vbiopsy.histology.tiles import ORIENTATIONS, orient, read_tile, resize_tile, write_tile
from vbiopsy.simulate.cohort import TRAITS_FILE

TILE_UM = 128
TILE_PX = 128
CLASSES = ("low", "high")


@cache
def _examples() -> tuple[np.ndarray, list[np.ndarray]]:
    table = pd.read_csv(EXAMPLES / TRAITS_FILE)
    return table["growth"].to_numpy(), [read_tile(EXAMPLES / name) for name in table["file"]]


def tile_of(growth: float, rng: np.random.Generator, side_px: int = TILE_PX) -> np.ndarray:
    """Of a tumor with about this trait. No two are the same, so nothing can be cached."""
    growths, crops = _examples()
    crop = crops[np.abs(growths - rng.normal(growth, 0.3)).argmin()]
    top, left = rng.integers(CROP_UM - TILE_UM, size=2)
    tile = orient(crop[top : top + TILE_UM, left : left + TILE_UM], rng.integers(ORIENTATIONS))
    stained = tile * rng.normal(1, 0.02, 3) - 8 * growth
    return resize_tile(stained.clip(0, 255).astype(np.uint8), side_px)


def write_tiles(folder: Path, count: int, each: int = 1, batch: int = 0) -> None:
    """With labels.csv. Each patient has `each` tiles; another batch has other tiles."""
    rng = np.random.default_rng([SEED, batch])
    rows = []
    for number in range(count):
        patient = number // each
        file = f"tile-{number:05}.png"
        write_tile(folder / file, tile_of(2 * (patient % 2) - 1, rng), synthetic=False)
        rows.append({"file": file, "patient": f"P{batch}-{patient:04}", "label": CLASSES[patient % 2]})
    pd.DataFrame(rows).to_csv(folder / "labels.csv", index=False)
