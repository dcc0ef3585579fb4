"""Looking for real tiles among the drawn ones."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.generator.evaluation.quality.copies import find_copies
from vbiopsy.apps.generator.evaluation.report.checks import CONTROL, FROM_EVALUATED, FROM_TRAINING, copies_section
from vbiopsy.apps.generator.evaluation.sample import Drawn, draw_tiles
from vbiopsy.inputs.tile_collection import TileCollection
from vbiopsy.learn.tile_sets import join_tiles
from vbiopsy.packs.pack import Pack
from vbiopsy.report.page import Section

TRAINING_TILES_REDRAWN = 256


@dataclass(frozen=True)
class Embedded:
    real: TileCollection
    features: np.ndarray


def check_copies(
    evaluated: Embedded, drawn: Drawn, training: Embedded | None, pack: Pack, scratch: Path, seed: int
) -> tuple[pd.DataFrame, Section]:
    """`kind, tile, nearest, similarity, copy`. Without training tiles, the evaluated ones are searched instead.

    A generator that has memorized a tile is likeliest to show it when given that tile's own features.
    """
    known = training or evaluated
    names = evaluated.real.names
    probes = join_tiles(drawn.tiles)
    features = drawn.features
    kinds = [FROM_EVALUATED] * len(names)
    if training:
        rows = np.random.default_rng(seed).permutation(len(training.real))[:TRAINING_TILES_REDRAWN]
        again = draw_tiles(training.features[rows], pack, scratch)
        probes = join_tiles(drawn.tiles, again.tiles, evaluated.real.tiles)
        features = np.vstack([drawn.features, again.features, evaluated.features])
        kinds += [FROM_TRAINING] * len(rows) + [CONTROL] * len(names)
        names = [*names, *training.real.rows(rows).names, *names]
    matches = find_copies(probes, known.real.tiles, features, known.features)
    nearest = known.real.rows(matches.known_row)
    table = pd.DataFrame({"kind": kinds, "tile": names, "nearest": nearest.names, "similarity": matches.similarity})
    table["copy"] = matches.copies
    return table, copies_section(table, probes, nearest.tiles, len(known.real))
