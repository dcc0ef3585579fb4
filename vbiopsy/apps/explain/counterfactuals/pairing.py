"""Whether a model is the one that a mapper learned from. Names cannot tell: many models have a class of one name."""

import numpy as np
import torch

from vbiopsy.apps.explain.counterfactuals.mapper import Mapper
from vbiopsy.apps.explain.methods.drawing import as_saved, in_batches
from vbiopsy.apps.explain.methods.predictors import Predictor
from vbiopsy.core.device import full_precision
from vbiopsy.core.errors import InputError

PATTERNS = 8
TOLERANCE = 0.03
"""For rounding on another device, as a share of the output and of the mapper's unit."""
MOST_TILES_TRIED = 16
_HEMATOXYLIN, _EOSIN = np.array([0.65, 0.70, 0.29]), np.array([0.07, 0.99, 0.11])


def fingerprint(predictor: Predictor) -> tuple[float, ...]:
    """The outputs on waves in the colors of H&E. Stored mappers depend on these, so they must never change."""
    side = predictor.pack.space.tile_px
    y, x = np.mgrid[:side, :side] / side
    tiles = []
    for number in range(1, PATTERNS + 1):
        nuclei = (1 + np.sin(9 * number * x) * np.sin(7 * number * y + 1)) * number / PATTERNS
        fibers = (1 + np.sin(40 * (x + y) / number)) / 3
        tiles.append(240 * np.exp(-nuclei[..., None] * _HEMATOXYLIN - fibers[..., None] * _EOSIN))
    with full_precision():
        return tuple(predictor.outputs(np.rint(tiles).astype(np.uint8)).tolist())


def require_same_model(mapper: Mapper, predictor: Predictor, features: np.ndarray) -> str:
    """A note, if any. A mapper with no fingerprint is tried on the tiles of `features` [n, d]."""
    spec = mapper.spec
    if spec.fingerprint:
        if not np.allclose(fingerprint(predictor), spec.fingerprint, rtol=TOLERANCE, atol=TOLERANCE * spec.unit):
            raise InputError(
                f"the mapper learned from another model of {spec.score} than this one; give the one it learned from "
                "(and this one as --judge), or train a mapper for this one"
            )
        return ""
    if np.mean(_goes_the_right_way(mapper, predictor, features[:MOST_TILES_TRIED])) <= 0.5:
        raise InputError(
            f"the mapper's edits do not move this model's {spec.score} the intended way, so it learned from another "
            "model, or from a score that read the other way; give the one it learned from, or train a mapper again"
        )
    return "This mapper does not record the model that it learned from; it is taken to be this one."


@torch.no_grad()
def _goes_the_right_way(mapper: Mapper, predictor: Predictor, features: np.ndarray) -> list[bool]:
    generator, right = predictor.pack.generator, []
    for (vectors,) in in_batches(predictor.pack, features):
        styles, up = generator.styles(vectors), vectors.new_ones(len(vectors))
        drawn = generator.synthesize(vectors, styles)
        high, low = (as_saved(generator.synthesize(vectors, styles + mapper(drawn, signal))) for signal in (up, -up))
        right += (predictor.output(high) > predictor.output(low)).tolist()
    return right
