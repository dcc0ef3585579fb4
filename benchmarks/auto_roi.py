"""How well `--roi auto` keeps tumor, on slides pieced together from real tiles that the tumor scorers never saw.

    python benchmarks/auto_roi.py --data DIR [--pack P] [--out DIR]

Each source gives one slide: its held-out tiles in random order, with glass and Kather's fat among them. One more slide
holds all the stroma and fat, and no tumor. With --pack, its scorer is judged on tiles of its own size.
"""

import math
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import pandas as pd
import tifffile
import typer

import vbiopsy
from vbiopsy.histology.bags import read_bag
from vbiopsy.packs.manifest import BUNDLED_PACK, read_manifest

sys.path.append(str(Path(__file__).parents[1] / "pipelines"))
from tumor.fields import labelled_fields
from tumor.plain import plain_tiles

MPP = 0.5
GLASS = (243, 242, 244)
PLAIN = ["stroma", "adipose", "empty"]
NO_TUMOR = "no tumor"
RESAMPLES = 2000


def write_slide(path: Path, tiles: list[np.ndarray]) -> list[tuple[float, float]]:
    """Gives each tile's center. What is left of the square is glass."""
    side_px = len(tiles[0])
    across = math.isqrt(len(tiles)) + 1
    image = np.full((across * side_px, across * side_px, 3), GLASS, np.uint8)
    centers = []
    for number, tile in enumerate(tiles):
        top, left = (side_px * index for index in divmod(number, across))
        image[top : top + side_px, left : left + side_px] = tile
        centers.append((left + side_px / 2, top + side_px / 2))
    tifffile.imwrite(path, image, tile=(256, 256), resolution=(1e4 / MPP, 1e4 / MPP), resolutionunit="CENTIMETER")
    return centers


def slides_of(tiles: pd.DataFrame) -> dict[str, pd.DataFrame]:
    fat_and_glass = tiles["tissue"].isin(["adipose", "empty"])
    slides = {source: tiles[(tiles["source"] == source) | fat_and_glass] for source in tiles["source"].unique()}
    slides[NO_TUMOR] = tiles[tiles["tissue"].isin(PLAIN)]
    return {name: own.sample(frac=1, random_state=0) for name, own in slides.items()}


def precision_and_recall(tiles: pd.DataFrame) -> str:
    """With 95% intervals from resampling patients."""
    kinds = {"right": tiles["kept"] & tiles["is_tumor"], "kept": tiles["kept"], "tumor": tiles["is_tumor"]}
    counts = pd.DataFrame(kinds).groupby(tiles["patient"]).sum().to_numpy()
    drawn = counts[np.random.default_rng(0).integers(len(counts), size=(RESAMPLES, len(counts)))].sum(axis=1)
    right, *totals = counts.sum(axis=0)
    figures = []
    for column, name in enumerate(["precision", "recall"], start=1):
        defined = drawn[drawn[:, column] > 0]
        low, high = np.quantile(defined[:, 0] / defined[:, column], [0.025, 0.975])
        figures.append(f"{name} {right / totals[column - 1]:.3f} ({low:.2f} to {high:.2f})")
    return f"{len(tiles)} tiles, {tiles['is_tumor'].sum()} of tumor; {', '.join(figures)}"


def main(
    data: Annotated[Path, typer.Option(help="The folder that holds the tile sets.")],
    pack: str = BUNDLED_PACK,
    out: Annotated[Path | None, typer.Option(help="Keep the slides and their thumbnails here.")] = None,
) -> None:
    fields = labelled_fields(data)
    tile_um = read_manifest(pack).space.tile_um
    slides = slides_of(plain_tiles(fields[fields["held_out"]], tile_um, round(tile_um / MPP)))
    with TemporaryDirectory() as scratch:
        folder = out or Path(scratch)
        (folder / "slides").mkdir(parents=True, exist_ok=True)
        centers = {name: write_slide(folder / f"slides/{name}.tif", [*own["pixels"]]) for name, own in slides.items()}
        result = vbiopsy.embed(folder / "slides", roi="auto", pack=pack, out=folder / "embedded")
        for name, own in slides.items():
            kept = set(map(tuple, read_bag(result.bags[name]).centers_px)) if name in result.bags else set()
            assert kept <= set(centers[name]), "the glass beside the tiles was kept"
            own["kept"] = [center in kept for center in centers[name]]
    print(next(status for status in result.statuses if status.patient == NO_TUMOR).message)
    del slides[NO_TUMOR]
    for name, own in slides.items():
        print(f"{name}: {precision_and_recall(own)}")
    tiles = pd.concat(own[own["source"] == name] for name, own in slides.items())
    print(f"All: {precision_and_recall(tiles)}")
    plain = tiles[tiles["is_tumor"] | tiles["tissue"].isin(PLAIN)]
    print(f"Tumor, stroma, fat and glass: {precision_and_recall(plain)}")
    kinds = tiles.groupby(["source", "tissue"])
    print(kinds.agg(patients=("patient", "nunique"), tiles=("kept", "size"), kept=("kept", "sum")).to_string())


if __name__ == "__main__":
    typer.run(main)
