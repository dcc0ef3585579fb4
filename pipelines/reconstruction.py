"""The paper's Table 1 at a size for a CPU: HistoXGAN beside three encoders into an ordinary StyleGAN2.

    python pipelines/reconstruction.py --data DIR --out DIR [--quick]

Repeat the command to resume.
"""

import hashlib
import math
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import torch
import typer

from vbiopsy.apps.generator.comparison.compare import run_comparison
from vbiopsy.apps.generator.comparison.measures import HeldOut
from vbiopsy.apps.generator.comparison.settings import Comparison
from vbiopsy.core.device import pick_device
from vbiopsy.core.space import FeatureSpace
from vbiopsy.core.tables import read_table
from vbiopsy.gan.crops import TileSource, draw_tiles
from vbiopsy.gan.settings import DEFAULT_EXTRACTOR
from vbiopsy.histology.extractors import Extractor, load_extractor, timm_space
from vbiopsy.histology.extractors.networks import load_network
from vbiopsy.histology.tiles import read_tile
from vbiopsy.runs.folder import ResultsFolder

HELD_OUT = Path(__file__).parent / "starter" / "held_out.csv"
TILE_UM, TILE_PX, REFEREE_PX, SEED = 48, 32, 56, 0
NETWORK = "timm:resnet18.a1_in1k"
SETS = {  # The cohort's name, the side of a crop in its own pixels, and its share of the crops.
    "tiles-breast-ucsb": ("UCSB breast", 96, 0.6),
    "tiles-breast-camelyon16": ("CAMELYON16", 192, 0.15),
    "tiles-crc-kather2016": ("Kather", 96, 0.25),
}
GLASS_LEVEL, MOST_GLASS = 220, 0.6
GENERATOR_IMAGES, ENCODER_IMAGES, QUICK_IMAGES = 20_000, 8_000, 32
GENERATORS = {
    "channels": (32, 32, 32, 16),
    "style_dim": 128,
    "mapping_layers": 2,
    "learning_rate": 5,
    "checkpoint_images": 4000,
    "half_precision": False,  # It is slower on networks this narrow.
    # These guard against faults of long trainings, and would only slow a short one.
    "ada": False,
    "path_weight": 0,
    "style_mixing": 0,
}
ENCODERS = {
    "batch": 16,
    "learning_rate": 1e-3,
    "backbone": NETWORK,
    "perceptual_backbone": NETWORK,
    "perceptual_stages": 4,
}


def crops(data: Path, count: int, *, held_out: bool) -> pd.DataFrame:
    """About `count` crops, less those that are mostly glass: each one's `cohort`, `image` and `tile`, shuffled."""
    listed, rng, rows = read_table(HELD_OUT), np.random.default_rng(SEED), []
    for folder, (cohort, side_px, share) in SETS.items():
        table, own = read_table(data / folder / "labels.csv"), listed[listed["tiles"] == folder]
        files = table.loc[table[own["column"].iloc[0]].isin(own["value"]) == held_out, "file"]
        for file in files:
            source = TileSource(read_tile(data / folder / file).view, (side_px, side_px))
            tiles = draw_tiles([source], math.ceil(count * share / len(files)), TILE_PX, rng)
            rows += [(cohort, file, tile) for tile in tiles if (tile.min(2) > GLASS_LEVEL).mean() <= MOST_GLASS]
    return pd.DataFrame(rows, columns=["cohort", "image", "tile"]).sample(frac=1, random_state=SEED)


def small_extractor() -> Extractor:
    """ResNet-18 without its last stage, which on so small a tile is one pixel, and nine tenths zeros."""
    network, sizes = load_network(NETWORK, TILE_PX, None), {"tile_um": TILE_UM, "tile_px": TILE_PX, "input_px": TILE_PX}
    network.module.layer4 = torch.nn.Identity()
    space = FeatureSpace(extractor=f"{NETWORK} to layer3", weights_digest=network.digest, feature_dim=256, **sizes)
    return Extractor(network, space).to(memory_format=torch.channels_last)


def main(
    data: Annotated[Path, typer.Option(help="The folder that holds the three tile sets.")],
    out: Annotated[Path, typer.Option(help="Folder for the results.")],
    quick: Annotated[bool, typer.Option("--quick", help="Only show that the pipeline runs.")] = False,
) -> None:
    training = np.stack(crops(data, 300 if quick else 12_000, held_out=False)["tile"].tolist())
    test = crops(data, 500, held_out=True)[: 32 if quick else None]
    settings = Comparison(
        generators=GENERATORS
        | ({"images": QUICK_IMAGES, "pool": QUICK_IMAGES} if quick else {"images": GENERATOR_IMAGES}),
        encoders=ENCODERS | {"images": QUICK_IMAGES if quick else ENCODER_IMAGES},
    )
    referee = timm_space(DEFAULT_EXTRACTOR, tile_um=TILE_UM, tile_px=TILE_PX, input_px=REFEREE_PX, fit="resize")
    with ResultsFolder(out, "pipelines/reconstruction.py") as folder:
        table = run_comparison(
            training,
            HeldOut(np.stack(test["tile"].tolist()), test["image"].to_numpy(str), test["cohort"].to_numpy(str)),
            small_extractor(),
            settings,
            folder,
            referee=load_extractor(referee),
            data_identity=hashlib.sha256(training).hexdigest(),
            seed=SEED,
            device=pick_device(),
            notices=["A quick run: the networks are all but untrained, and these figures mean nothing."] * quick,
        )
    typer.echo(f"{table.to_string(index=False, float_format='{:.4f}'.format)}\nOpen {out / 'report.html'}")


if __name__ == "__main__":
    typer.run(main)
