"""How much tissue an image shows, learned from the index's own tiles at other scales."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image, ImageFilter

from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.tiles import resize_tile
from vbiopsy.stats.folds import even_folds
from vbiopsy.stats.nearest import unit

WIDEST = 2.0
"""Fields from 1 / WIDEST to WIDEST times a tile's are learned."""
MOST_BLUR = 0.012
"""As a share of the tile's side."""
ZOOMS_OF_A_TILE = 2
LEAST_PROBES, MOST_PROBES, FOLDS = 40, 1000, 5
LEAST_EXPLAINED = 0.5
CLOSE_ENOUGH = 1.4
NARROW = 0.9
"""A crop that looks narrower than this ends the halving."""
MOST_ENLARGEMENT = 4
"""A crop with fewer pixels than a tile's over this shows too little to be judged."""


@dataclass(frozen=True)
class Magnification:
    ratio: float
    """The side of the image's central square over that of the index's tiles."""
    field_um: float
    mpp: float
    error_factor: float
    """The median error, on the index's own tiles with their patient held out."""
    bound: str = "about"
    """`at least` or `at most`, where the scale is past what can be told."""

    @property
    def matches(self) -> bool:
        return 1 / CLOSE_ENOUGH <= self.ratio <= CLOSE_ENOUGH

    def __str__(self) -> str:
        advice = "" if self.matches else f" Zoom {'in' if self.ratio > 1 else 'out'} for better matches."
        return (
            f"The image looks {self.bound} {self.field_um:.0f} µm wide, {self.ratio:.1f} times the index's tiles "
            f"(typical error {self.error_factor - 1:.0%} on those, and more on other stains).{advice}"
        )


def rescaled_tiles(tiles: Sequence[np.ndarray], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Tiles at random scales, the log2 of each one's field over a tile's, and which tile each was made from."""
    chosen = np.arange(len(tiles)).repeat(ZOOMS_OF_A_TILE)
    zooms = rng.uniform(-1, 1, len(chosen)) * np.log2(WIDEST)
    blurs = rng.uniform(-MOST_BLUR / 2, MOST_BLUR, len(chosen)).clip(0).tolist()
    made = [rescaled(tiles[int(tile)], 2**zoom, blur) for tile, zoom, blur in zip(chosen, zooms, blurs, strict=True)]
    return np.stack(made), zooms, chosen


def rescaled(tile: np.ndarray, ratio: float, blur: float = 0) -> np.ndarray:
    """A field of `ratio` times the tile's, mirrored where the tile ends.

    Every field is reduced to what the narrowest can show, and then by `blur`. Otherwise sharpness would give the scale
    away, and a photograph that is out of focus would pass for a close-up.
    """
    side, field = len(tile), round(len(tile) * ratio)
    margin = max(0, field - side)
    image = Image.fromarray(np.pad(tile, ((0, margin), (0, margin), (0, 0)), "symmetric")[:field, :field])
    coarse = image.resize((round(side / WIDEST),) * 2, Image.Resampling.LANCZOS)
    return np.array(coarse.resize((side, side), Image.Resampling.BICUBIC).filter(ImageFilter.GaussianBlur(blur * side)))


@dataclass(frozen=True, eq=False)
class Probes:
    vectors: np.ndarray
    zooms: np.ndarray
    patients: np.ndarray

    def estimate(
        self, square: np.ndarray, space: FeatureSpace, embed: Callable[[np.ndarray], np.ndarray]
    ) -> Magnification | None:
        """None where the index's tiles do not show their scale.

        A field far wider than any that was learned can pass for a match. But so would its central half, which in a true
        match looks too narrow. So the image is halved until it does, and the crop before that gives the scale.
        """
        if self._fitted is None:
            return None
        model, error = self._fitted

        def ratio_of(side: int) -> float:
            start = (len(square) - side) // 2
            tile = resize_tile(square[start : start + side, start : start + side], space.tile_px)
            return float(2 ** model.predict(unit(embed(rescaled(tile, 1)[None])))[0])

        side, bound = len(square), "about"
        ratio = ratio_of(side)
        while ratio > 1 / CLOSE_ENOUGH:
            if side // 2 * MOST_ENLARGEMENT < space.tile_px:
                bound = "at least"
                break
            halved = ratio_of(side // 2)
            if halved < NARROW:
                break
            side, ratio = side // 2, halved
        if ratio <= 1 / WIDEST:
            bound = "at most"
        ratio = float(np.clip(ratio, 1 / WIDEST, WIDEST)) * len(square) / side
        return Magnification(ratio, ratio * space.tile_um, ratio * space.tile_um / len(square), 2**error, bound)

    @cached_property
    def _fitted(self) -> tuple[Any, float] | None:
        from sklearn.linear_model import Ridge
        from sklearn.model_selection import PredefinedSplit, cross_val_predict
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        some = np.random.default_rng(0).permutation(len(self.zooms))[:MOST_PROBES]
        vectors, zooms, patients = self.vectors[some], self.zooms[some], self.patients[some]
        if len(zooms) < LEAST_PROBES or len(set(patients)) < 2:
            return None
        model = make_pipeline(StandardScaler(), Ridge(alpha=vectors.shape[1] / 4))
        folds = PredefinedSplit(even_folds(patients, min(FOLDS, len(set(patients)))))
        errors = cross_val_predict(model, vectors, zooms, cv=folds) - zooms
        if np.mean(errors**2) > (1 - LEAST_EXPLAINED) * zooms.var():
            return None
        return model.fit(vectors, zooms), float(np.median(np.abs(errors)))
