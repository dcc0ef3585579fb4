"""How much of a planted stain shift a CycleGAN normalizer removes, beside Reinhard's and Macenko's methods.

    python benchmarks/normalizer.py --data DIR [--steps N] [--picture FILE]

Half of the UCSB training fields are restained and become the source; the other half are the target, so no tile has a
partner. Tiles of the held-out arrays are then normalized with and without the shift.
"""

from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from PIL import Image

from vbiopsy.apps.normalizer.training import fit_normalizer
from vbiopsy.core.device import pick_device
from vbiopsy.core.tables import read_table
from vbiopsy.gan.crops import STAINS, TileSource, draw_tiles
from vbiopsy.gan.normalizer.settings import NormalizerTraining
from vbiopsy.histology.stain import normalize_stain
from vbiopsy.histology.tiles import read_tile

HELD_OUT = Path(__file__).parents[1] / "pipelines" / "starter" / "held_out.csv"
TILE_PX = 128
# More hematoxylin, less eosin, and a scanner that sees both as bluer.
SHIFT = np.linalg.solve(STAINS, STAINS * [[1.5], [0.6], [1]] * [1.2, 1, 0.8]).astype(np.float32)


def shifted(pixels):
    return (256 * np.exp(np.log((pixels + np.float32(1)) / 256) @ SHIFT) - 0.5).clip(0, 255).astype(np.uint8)


def tiles_of(fields, count):
    """Crops, less those that are mostly glass."""
    sources = [TileSource(field.view, (TILE_PX, TILE_PX)) for field in fields]
    tiles = draw_tiles(sources, count, TILE_PX, np.random.default_rng(0))
    return tiles[(tiles[:, ::4, ::4].min(3) > 220).mean((1, 2)) <= 0.6]


def gap(first, second):
    return np.abs(first.astype(np.float32) - second).mean()


def main(
    data: Annotated[Path, typer.Option(help="The folder that holds tiles-breast-ucsb.")],
    steps: int = NormalizerTraining().steps,
    picture: Annotated[Path | None, typer.Option(help="Rows of real, shifted and normalized tiles.")] = None,
):
    table = read_table(data / "tiles-breast-ucsb" / "labels.csv")
    fields = np.stack([read_tile(data / "tiles-breast-ucsb" / file) for file in table["file"]])
    held = table["group"].isin(read_table(HELD_OUT)["value"]).to_numpy()
    settings = NormalizerTraining(steps=steps)
    source, target = shifted(tiles_of(fields[~held][::2], 800)), tiles_of(fields[~held][1::2], 800)
    real = tiles_of(fields[held], 160)
    methods = {
        "none": np.asarray,
        "CycleGAN": fit_normalizer(source, target, settings, seed=0, device=pick_device()).normalizer.normalize,
        "Reinhard": lambda tiles: np.stack([normalize_stain(tile, "reinhard") for tile in tiles]),
        "Macenko": lambda tiles: np.stack([normalize_stain(tile, "macenko") for tile in tiles]),
    }
    results = {name: (method(shifted(real)), method(real)) for name, method in methods.items()}
    rows = {
        name: {
            "shifted against unshifted": gap(one, other),
            "of which is systematic": np.abs(one.mean((0, 1, 2)) - other.mean((0, 1, 2))).mean(),
            "shifted against real": gap(one, real),
            "unshifted against real": gap(other, real),
        }
        for name, (one, other) in results.items()
    }
    print(f"Mean absolute differences in gray levels, on {len(real)} held-out tiles, after {steps} steps")
    print(pd.DataFrame(rows).T.astype(float).round(1).to_string())
    if picture:
        shown = real, shifted(real), *results["CycleGAN"]
        Image.fromarray(np.vstack([np.hstack(list(tiles[:8])) for tiles in shown])).save(picture)


if __name__ == "__main__":
    typer.run(main)
