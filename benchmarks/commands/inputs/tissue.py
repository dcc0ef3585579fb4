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
SLIDE_MPP = 0.5
GLASS = 243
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


def write_slides(folder: Path, count: int, across: int) -> None:
    """In slides/, at 20×, each with `across` tiles along a side. The outlines in roi/ take in all of them."""
    from tests.support.slides import feature, ring, write_geojson, write_slide

    side_px = round(TILE_UM / SLIDE_MPP)
    for number in range(count):
        rng = np.random.default_rng([SEED + 1, number])
        growth = rng.normal()
        image = np.vstack([np.hstack([tile_of(growth, rng, side_px) for _ in range(across)]) for _ in range(across)])
        write_slide(folder / f"slides/slide-{number:03}.tif", image, SLIDE_MPP, downsamples=(1, 4, 16), tile=256)
        write_geojson(folder / f"roi/slide-{number:03}.geojson", feature(ring(0, 0, len(image), len(image))))


def write_cores(folder: Path, count: int, side_px: int) -> None:
    """Discs of tissue on glass, in a subfolder for each class."""
    rng = np.random.default_rng(SEED + 2)
    rows, columns = np.mgrid[:side_px, :side_px] / side_px - 0.5
    for number in range(count):
        core = tile_of(2 * (number % 2) - 1, rng, side_px)
        core[np.hypot(rows, columns) > 0.45] = GLASS
        write_tile(folder / CLASSES[number % 2] / f"core-{number:04}.png", core, synthetic=False)


def write_ranked(folder: Path, queries: int) -> None:
    """Tiles, and rankings.csv, in which each query ranks the four that follow it."""
    write_tiles(folder / "tiles", 5 * queries)
    names = pd.read_csv(folder / "tiles/labels.csv")["file"].to_numpy().reshape(queries, 5)
    rows = [(query, image, rank) for query, *images in names for rank, image in enumerate(images, start=1)]
    pd.DataFrame(rows, columns=["query", "image", "rank"]).to_csv(folder / "rankings.csv", index=False)
