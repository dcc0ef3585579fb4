"""A bag in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeInt

from vbiopsy.core.errors import InputError
from vbiopsy.core.settings import Settings
from vbiopsy.core.space import FeatureSpace


class Origin(Settings):
    """The slide or image that a run of a bag's rows came from."""

    name: str
    n_tiles: NonNegativeInt
    region: Literal["annotation", "whole slide", "tiles", "unknown"] = "unknown"
    side_px: float | None = None
    """A tile's side, in pixels of level 0."""
    mpp: float | None = None
    mpp_overridden: bool = False
    bounds_corner: tuple[int, int] | None = None
    """Where the scanned area begins; QuPath's annotations are measured from there."""


@dataclass(frozen=True, eq=False)
class Bag:
    features: NDArray[np.float32]
    """[tiles, features]."""
    space: FeatureSpace
    centers_px: NDArray[np.float64] | None = None
    """[tiles, 2]: x and y in level 0 of each tile's slide, where they are known."""
    origins: tuple[Origin, ...] = ()
    """In the order of the rows."""

    def __post_init__(self) -> None:
        self.validate()

    def validate(self) -> None:
        shape = self.features.shape
        if len(shape) != 2 or not shape[0] or shape[1] != self.space.feature_dim:
            raise InputError(f"the features are {list(shape)}, not [1 or more tiles, {self.space.feature_dim}]")
        if bad := np.count_nonzero(~np.isfinite(self.features).all(axis=1)):
            raise InputError(f"the features of {bad} of {shape[0]} tiles hold NaN or infinity")
        if self.centers_px is not None and self.centers_px.shape != (shape[0], 2):
            raise InputError(f"there are {shape[0]} tiles, but their positions are {list(self.centers_px.shape)}")
        if self.origins and (listed := sum(origin.n_tiles for origin in self.origins)) != shape[0]:
            raise InputError(f"there are {shape[0]} tiles, but {listed} are listed")

    @property
    def mean(self) -> NDArray[np.float32]:
        return self.features.mean(axis=0, dtype=np.float64).astype(np.float32)

    def rows(self, chosen: NDArray[np.bool_]) -> "Bag":
        """Only the tiles where this mask is true."""
        ends = np.cumsum([origin.n_tiles for origin in self.origins])
        counts = [int(chosen[end - origin.n_tiles : end].sum()) for origin, end in zip(self.origins, ends, strict=True)]
        origins = [
            origin.model_copy(update={"n_tiles": count})
            for origin, count in zip(self.origins, counts, strict=True)
            if count
        ]
        centers = None if self.centers_px is None else self.centers_px[chosen]
        return Bag(self.features[chosen], self.space, centers, tuple(origins))

    @property
    def tile_names(self) -> tuple[str, ...]:
        """Each row's origin, numbered from 1 where that gave several tiles."""
        return tuple(
            origin.name if origin.n_tiles == 1 else f"{origin.name}_{number}"
            for origin in self.origins or (Origin(name="tile", n_tiles=len(self.features)),)
            for number in range(1, origin.n_tiles + 1)
        )


def join_bags(bags: Sequence[Bag]) -> Bag:
    if len(bags) == 1:
        return bags[0]
    for bag in bags[1:]:
        bags[0].space.require_same(bag.space, ours="the first", theirs="one of the bags")
    centers = [bag.centers_px for bag in bags if bag.centers_px is not None]
    return Bag(
        np.concatenate([bag.features for bag in bags]),
        bags[0].space,
        np.concatenate(centers) if len(centers) == len(bags) else None,
        tuple(origin for bag in bags for origin in bag.origins) if all(bag.origins for bag in bags) else (),
    )
