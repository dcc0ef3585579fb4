"""How much tissue an image shows, learned from the index's own tiles at other scales."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image, ImageFilter

from vbiopsy.core.space import FeatureSpace

WIDEST = 2.0
"""Fields from 1 / WIDEST to WIDEST times a tile's are learned."""
MOST_BLUR = 0.012
"""As a share of the tile's side."""
ZOOMS_OF_A_TILE = 2
LEAST_PROBES, MOST_PROBES, FOLDS = 40, 1000, 5
LEAST_EXPLAINED = 0.5
CLOSE_ENOUGH = 1.4


@dataclass(frozen=True)
class Magnification:
    ratio: float
    """The side of the image's central square over that of the index's tiles."""
    field_um: float
    mpp: float
    error_factor: float
    """The median error, on the index's own tiles with their patient held out."""

    @property
    def matches(self) -> bool:
        return 1 / CLOSE_ENOUGH <= self.ratio <= CLOSE_ENOUGH

    def __str__(self) -> str:
        bound = "at least" if self.ratio >= WIDEST else "at most" if self.ratio <= 1 / WIDEST else "about"
        advice = "" if self.matches else f" Zoom {'in' if self.ratio > 1 else 'out'} for better matches."
        return (
            f"The image looks {bound} {self.field_um:.0f} µm wide, {self.ratio:.1f} times the index's tiles "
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

    def estimate(self, vector: np.ndarray, space: FeatureSpace, side_px: int) -> Magnification | None:
        """From the unit vector of `rescaled(tile, 1)`. None where the index's tiles do not show their scale."""
        if self._fitted is None:
            return None
        model, error = self._fitted
        ratio = float(np.clip(2 ** model.predict(vector[None])[0], 1 / WIDEST, WIDEST))
        return Magnification(ratio, ratio * space.tile_um, ratio * space.tile_um / side_px, 2**error)

    @cached_property
    def _fitted(self) -> tuple[Any, float] | None:
        from sklearn.linear_model import Ridge
        from sklearn.model_selection import GroupKFold, cross_val_predict
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        some = np.random.default_rng(0).permutation(len(self.zooms))[:MOST_PROBES]
        vectors, zooms, patients = self.vectors[some], self.zooms[some], self.patients[some]
        if len(zooms) < LEAST_PROBES or len(set(patients)) < 2:
            return None
        model = make_pipeline(StandardScaler(), Ridge(alpha=vectors.shape[1] / 4))
        folds = GroupKFold(min(FOLDS, len(set(patients))))
        errors = cross_val_predict(model, vectors, zooms, groups=patients, cv=folds) - zooms
        if np.mean(errors**2) > (1 - LEAST_EXPLAINED) * zooms.var():
            return None
        return model.fit(vectors, zooms), float(np.median(np.abs(errors)))
