"""How far a model's prediction moves when tiles are restained, and nothing else about them changes.

Restaining multiplies optical densities, by one matrix for every pixel of every tile. So glass stays white, and no
structure is added, removed or moved.
"""

from dataclasses import dataclass

import numpy as np

from vbiopsy.apps.explain.methods.descent import unit_rows
from vbiopsy.apps.explain.methods.predictors import Predictor
from vbiopsy.gan.crops import STAIN_STRENGTH_SD, STAINS, densities_of, with_densities
from vbiopsy.stats.bootstrap import Estimate, patient_weights

STAIN_NAMES = ("hematoxylin", "eosin", "residual")


@dataclass(frozen=True, eq=False)
class StainSwing:
    direction: np.ndarray
    """[3]: the change of each stain's log strength that raises the prediction most, of length `STAIN_STRENGTH_SD`."""
    size: Estimate
    """The change of the output from one side of the tiles to the other, in its standard deviations among them."""


def stain_swing(predictor: Predictor, tiles: np.ndarray, seed: int) -> StainSwing:
    """`tiles` are uint8. The interval is a bootstrap over them."""

    def swings(direction: np.ndarray) -> np.ndarray:
        return predictor.outputs(restain(tiles, direction)) - predictor.outputs(restain(tiles, -direction))

    slopes = np.array([swings(STAIN_STRENGTH_SD * one_stain).mean() for one_stain in np.eye(3)])
    direction = STAIN_STRENGTH_SD * unit_rows(slopes)
    weights, outputs = patient_weights(len(tiles), seed), predictor.outputs(tiles)
    spreads = np.sqrt((weights * (outputs - (weights @ outputs)[:, None]) ** 2).sum(axis=1))
    return StainSwing(direction, Estimate.of(weights @ swings(direction) / np.maximum(spreads, 1e-12)))


def restain(tiles: np.ndarray, log_strengths: np.ndarray) -> np.ndarray:
    """uint8 [..., 3], with each of `STAIN_NAMES` made stronger or weaker."""
    return mix_densities(tiles, np.linalg.solve(STAINS, STAINS * np.exp(log_strengths)[:, None]))


def color_change(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """[3]: the log of the factor by which the mean optical density of red, green and blue has changed."""
    first, last = (densities_of(tiles).reshape(-1, 3).mean(axis=0, dtype=float) + 1e-6 for tiles in (before, after))
    return np.log(last / first)


def recolor(tiles: np.ndarray, change: np.ndarray) -> np.ndarray:
    """The tiles with this `color_change`."""
    return mix_densities(tiles, np.diag(np.exp(change)))


def mix_densities(tiles: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return with_densities((densities_of(tiles) @ matrix.astype(np.float32)).clip(0))
