"""How well the generator redraws patients whom it never saw, beside the starter's."""

import numpy as np
import pandas as pd
from pancancer.fields import BREAST, COLORECTAL, TILE_PX, tiles_of, training_sources

from vbiopsy.apps.generator.evaluation.quality.artifacts import find_artifacts
from vbiopsy.gan.crops import draw_tiles
from vbiopsy.gan.fidelity import self_retrieval, tile_errors, unrelated_l1
from vbiopsy.gan.sheets import paired_sheet
from vbiopsy.histology.extractors import Extractor, load_extractor, timm_space
from vbiopsy.packs.pack import Pack, load_pack

JUDGE = "resnet50.a1_in1k"
"""It had no part in training or drawing with either pack."""
TILES_ON_SHEET = 16


def held_out_tiles(fields: pd.DataFrame, tile_set: str, most: int) -> np.ndarray:
    """The four corners of each held-out field, in random order."""
    rows = fields[(fields["tiles"] == tile_set) & fields["held_out"]].sample(frac=1, random_state=0).head(most)
    tiles = np.concatenate([tiles_of(row.path, row.mpp, 2) for row in rows.itertuples()])
    return tiles[np.random.default_rng(0).permutation(len(tiles))[:most]]


def evaluate(pack: Pack, fields: pd.DataFrame, most: int, references: int) -> tuple[pd.DataFrame, np.ndarray]:
    """The table of figures, and a sheet of each set's first tiles, so that nothing is picked by eye."""
    training = pack.embed(draw_tiles(training_sources(fields), references, TILE_PX, np.random.default_rng(0)))
    judge = load_extractor(timm_space(JUDGE, tile_um=pack.space.tile_um, tile_px=TILE_PX))
    starter, columns, shown = load_pack("starter"), {}, []
    for title, tile_set in {"breast": BREAST, "colorectal": COLORECTAL}.items():
        real = held_out_tiles(fields, tile_set, most)
        features = pack.embed(real)
        drawn, earlier = pack.reconstruct(features), starter.reconstruct(starter.embed(real))
        redrawn = pack.embed(drawn)
        shares = tile_errors(features, redrawn, training).mean() / unrelated_l1(features)
        by_judge, by_starter = (_errors(network, real, drawn, earlier) for network in (judge, starter.extractor))
        columns[title] = {
            "Held-out tiles": len(real),
            "Feature L1 of the reconstruction": shares["feature_l1"],
            "Feature L1 of the nearest training tile": shares["nearest_tile"],
            "Feature L1 of the training mean": shares["constant"],
            "Share that is nearest to its own source": self_retrieval(features, redrawn),
            "L1 in ResNet-50": by_judge[0],
            "L1 in ResNet-50, of the starter's reconstruction": by_judge[1],
            "L1 in the starter's features": by_starter[0],
            "L1 in the starter's features, of its own reconstruction": by_starter[1],
            "Artifacts that repeat": ", ".join(check.name for check in find_artifacts(drawn, real).found) or "none",
        }
        shown.append((real[:TILES_ON_SHEET], drawn[:TILES_ON_SHEET]))
    sheet = paired_sheet(*(np.concatenate(tiles) for tiles in zip(*shown, strict=True)), columns=8)
    return pd.DataFrame(columns, dtype=object).rename_axis("measure").reset_index(), sheet


def _errors(network: Extractor, real: np.ndarray, *redrawn: np.ndarray) -> list[float]:
    """Each as a share of the L1 between unrelated real tiles."""
    features = network.embed(real)
    return [float(np.abs(network.embed(tiles) - features).mean()) / unrelated_l1(features) for tiles in redrawn]
