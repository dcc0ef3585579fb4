"""Each method's errors on held-out tiles, beside the two answers that need no generator."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vbiopsy.apps.generator.comparison.methods import HISTOXGAN
from vbiopsy.apps.generator.evaluation.quality.distances import measure_distances
from vbiopsy.gan.fidelity import cohort_errors, nearest_rows, tile_errors, unrelated_l1
from vbiopsy.histology.extractors.extractor import Extractor

NEAREST = "Nearest training tile"
CONSTANT = "Constant"
KEPT = ["cohort", "patients", "tiles", "feature_l1", "sd", "ci_low", "ci_high", "share_of_unrelated", "self_retrieval"]


@dataclass(frozen=True)
class HeldOut:
    tiles: np.ndarray
    """uint8 [n, h, w, 3]"""
    groups: np.ndarray
    """Each tile's patient or image: what the intervals count."""
    cohorts: np.ndarray | None = None


@dataclass(frozen=True)
class Measured:
    table: pd.DataFrame
    """A row for each method and baseline."""
    by_cohort: pd.DataFrame
    """The paper's Table 1: a row for each of those in each cohort."""
    drawn: dict[str, np.ndarray]


def measure_methods(
    drawn: Mapping[str, np.ndarray],
    held_out: HeldOut,
    training: np.ndarray,
    extractor: Extractor,
    referee: Extractor | None,
    seed: int,
) -> Measured:
    """`training` are uint8 tiles. The `referee` is an extractor that no method was trained on."""
    real = extractor.embed(held_out.tiles)
    known = extractor.embed(training)
    shown = {**drawn, NEAREST: training[nearest_rows(real, known, 1)[0][:, 0]]}
    features = {name: extractor.embed(tiles) for name, tiles in shown.items()}
    features[CONSTANT] = np.broadcast_to(known.mean(0), real.shape)
    errors = {name: tile_errors(real, redrawn, known[:1]) for name, redrawn in features.items()}

    def summary(name: str, of: pd.DataFrame, cohorts: np.ndarray | None = None) -> pd.DataFrame:
        return cohort_errors(of, real, features[name], cohorts, held_out.groups, seed)[KEPT].assign(method=name)

    by_cohort = pd.concat([summary(name, errors[name], held_out.cohorts) for name in features]).set_index("method")
    table = by_cohort.groupby("method", sort=False).tail(1).drop(columns=["cohort", "sd", "ci_low", "ci_high"])
    # The methods redraw the same tiles, so their differences are far surer than their means.
    paired = pd.concat([summary(name, errors[name] - errors[HISTOXGAN]) for name in features]).set_index("method")
    table[["over_histoxgan", "over_low", "over_high"]] = paired[["feature_l1", "ci_low", "ci_high"]]
    if referee:
        table = table.join(_refereed(shown, held_out.tiles, referee, seed))
    return Measured(table.reset_index(), by_cohort.reset_index(), shown)


def _refereed(shown: Mapping[str, np.ndarray], tiles: np.ndarray, referee: Extractor, seed: int) -> pd.DataFrame:
    """A network that is trained on an extractor's features can learn to please it with patterns that are no tissue."""
    real = referee.embed(tiles)
    rows = {}
    for name, drawn in shown.items():
        redrawn = referee.embed(drawn)
        kid, _ = measure_distances(real, redrawn, seed)
        rows[name] = np.abs(redrawn - real).mean() / unrelated_l1(real), kid.redrawn
    return pd.DataFrame.from_dict(rows, orient="index", columns=["referee_share", "referee_kid"])
