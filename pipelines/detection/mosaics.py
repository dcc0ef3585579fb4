"""Simulated slides for a tumor detector: mosaics of given tiles' features, in which the tumor's place is known."""

import numpy as np

from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.bags import Bag, Origin

SIDE_TILES = 12


def mosaic_bag(
    name: str,
    features: np.ndarray,
    is_tumor: np.ndarray,
    has_tumor: bool,
    space: FeatureSpace,
    random: np.random.Generator,
) -> tuple[Bag, np.ndarray]:
    """A square of tiles drawn from `features`, with or without one round tumor; and which of its tiles are tumor."""
    cells = np.stack(np.meshgrid(*[np.arange(SIDE_TILES)] * 2), axis=-1).reshape(-1, 2) + 0.5
    center, radius = random.uniform(3, SIDE_TILES - 3, 2), random.uniform(2, 4.5)
    tumor = (np.linalg.norm(cells - center, axis=1) < radius) & has_tumor
    rows = random.choice(np.flatnonzero(~is_tumor), len(cells))
    rows[tumor] = random.choice(np.flatnonzero(is_tumor), tumor.sum())
    origin = Origin(name=name, n_tiles=len(cells), region="whole slide", side_px=space.tile_px, bounds_corner=(0, 0))
    return Bag(features[rows].astype(np.float32), space, cells * space.tile_px, (origin,)), tumor
