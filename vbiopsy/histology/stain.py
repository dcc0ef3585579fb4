"""Stain normalization of one tile. Stored spaces name a method only, so the targets here must never change."""

from typing import Literal

import numpy as np

from vbiopsy.histology.tiles import Pixels


def normalize_stain(tile: Pixels, method: Literal["none", "reinhard", "macenko"]) -> Pixels:
    if method != "none":
        raise NotImplementedError(method)
    return np.asarray(tile)
