"""Simulated tiles that pass the background filter but show no tissue to speak of. The tile sets have none."""

import numpy as np
import pandas as pd
from pancancer.fields import BREAST
from PIL import Image, ImageFilter

from vbiopsy.core.space import FeatureSpace
from vbiopsy.gan.crops import STAINS, TileSource, draw_tiles, with_densities
from vbiopsy.histology.tiles import read_tile

SIMULATED = "simulated"
KINDS = ("tinted glass", "edge of tissue", "tinted glass", "far out of focus")
TINT_DENSITIES = (0.02, 0.6)
MOST_GRAIN = 3
TISSUE_SHARES = (0.05, 0.3)
BLUR_UM = (3, 10)
RESCANNED = 0.5


def blank_tiles(
    fields: pd.DataFrame, space: FeatureSpace, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, pd.DataFrame]:
    """The tiles, and each one's `tiles`, `kind` and the `patient` whose tissue it may show."""
    drawn = fields[(fields["tiles"] == BREAST) & ~fields["held_out"]].sample(count, replace=True, random_state=rng)
    kinds = np.resize(KINDS, count)
    tiles = []
    for field, kind in zip(drawn.itertuples(), kinds, strict=True):
        tile = _glass(space.tile_px, rng)
        if kind != "tinted glass":
            tissue = _crop(read_tile(field.path), space.tile_um / field.mpp, space.tile_px, rng)
            tile = _edge(tissue, tile, rng) if kind == "edge of tissue" else _blurred(tissue, space, rng)
        tiles.append(_crop(tile, space.tile_px, space.tile_px, rng))
    return np.stack(tiles), pd.DataFrame({"tiles": SIMULATED, "kind": kinds, "patient": drawn["patient"].to_numpy()})


def _crop(image: np.ndarray, side_px: float, tile_px: int, rng: np.random.Generator) -> np.ndarray:
    return draw_tiles([TileSource(image.view, (side_px, side_px))], 1, tile_px, rng, RESCANNED)[0]


def _glass(side_px: int, rng: np.random.Generator) -> np.ndarray:
    """An uneven film of the stains, with a camera's grain."""
    tint = rng.dirichlet(np.ones(len(STAINS))) @ STAINS * np.exp(rng.uniform(*np.log(TINT_DENSITIES)))
    coarse = rng.normal(1, rng.uniform(0, 0.2), [rng.integers(2, 9)] * 2).astype(np.float32)
    film = np.asarray(Image.fromarray(coarse).resize((side_px, side_px), Image.Resampling.BICUBIC))
    grain = rng.normal(0, MOST_GRAIN * rng.random() ** 2, (side_px, side_px, 1))
    return (with_densities(film[..., None] * tint) + grain).round().clip(0, 255).astype(np.uint8)


def _edge(tissue: np.ndarray, glass: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    along = np.tensordot(rng.normal(size=2), np.indices(tissue.shape[:2]), axes=1)
    return np.where((along < np.quantile(along, rng.uniform(*TISSUE_SHARES)))[..., None], tissue, glass)


def _blurred(tissue: np.ndarray, space: FeatureSpace, rng: np.random.Generator) -> np.ndarray:
    radius_px = rng.uniform(*BLUR_UM) * space.tile_px / space.tile_um
    return np.asarray(Image.fromarray(tissue).filter(ImageFilter.GaussianBlur(radius_px)))
