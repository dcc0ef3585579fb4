"""Rows of drawn tiles with their scores: what every explanation comes to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

from vbiopsy.apps.explain.methods.drawing import changed_tiles
from vbiopsy.apps.explain.methods.predictors import Predictor
from vbiopsy.packs.pack import Pack

IN_SD = "{:+.2f} SD"


@dataclass(frozen=True, eq=False)
class Strip:
    name: str
    positions: np.ndarray
    """[steps]: where each tile is on its walk."""
    tiles: np.ndarray
    """uint8 [steps, h, w, 3]"""
    scores: pd.DataFrame
    """A row for each tile, and a column for each score; it may have none."""
    position_format: str = "{:+.2f}"
    real: np.ndarray | None = None
    """The real tile that the walk started from."""


@dataclass(frozen=True)
class Sheet:
    """Strips of equal length that make one picture, one below another, and one animation, side by side."""

    name: str
    strips: Sequence[Strip]
    probabilities: frozenset[str] = frozenset()
    """The scores that lie between 0 and 1. The first of them is also shown as a bar."""
    synthetic: bool = True
    """False only where no generator had a part in the tiles."""

    @classmethod
    def of(cls, name: str, strips: Sequence[Strip], predictors: Sequence[Predictor]) -> "Sheet":
        return cls(name, strips, frozenset(predictor.name for predictor in predictors if predictor.probability))


def both_ways(reach: float, steps: int) -> np.ndarray:
    """An odd number of positions, with exactly 0 in the middle."""
    return reach * np.arange(-(steps // 2), steps // 2 + 1) / (steps // 2)


def draw_strip(
    name: str,
    pack: Pack,
    start: np.ndarray,
    changed: np.ndarray,
    positions: np.ndarray,
    predictors: Sequence[Predictor] = (),
    position_format: str = "{:+.2f}",
    real: np.ndarray | None = None,
) -> Strip:
    """The tiles of `changed` [steps, d] in the layout of `start` [d]. Scores are those of the tiles as drawn."""
    strip = scored_strip(name, positions, changed_tiles(pack, start, changed), predictors, position_format)
    return replace(strip, real=real)


def scored_strip(
    name: str, positions: np.ndarray, tiles: np.ndarray, predictors: Sequence[Predictor], position_format: str
) -> Strip:
    """The tiles are embedded once, however many of the models read features."""
    features = cache(lambda: predictors[0].pack.extractor.embed(tiles, normalize=False))
    scores = {
        model.name: model.score(model.outputs(tiles) if model.reads == "tiles" else model.outputs_of(features()))
        for model in predictors
    }
    return Strip(name, positions, tiles, pd.DataFrame(scores, range(len(tiles))), position_format)
