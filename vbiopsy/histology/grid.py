"""Where a slide's tiles lie: squares of `tile_um` on a grid from the origin, as the published models were trained."""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from vbiopsy.core.errors import InputError
from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.region import Region
from vbiopsy.histology.slide import Slide, UnusableSlide

MAX_GRID_TILES = 4_000_000
MAX_READ_PX = 8192
MAX_ENLARGEMENT = 4
MAX_ANNOTATION_OUTSIDE = 0.5


@dataclass(frozen=True)
class TileSize:
    tile_um: float
    tile_px: int


@dataclass(frozen=True)
class Grid:
    side_px: int
    corners: NDArray[np.int64]
    """The top left (x, y) of each tile to be looked at, row by row."""
    n_outside: int
    """Tiles left out because their center is not in the region."""

    @property
    def centers(self) -> NDArray[np.float64]:
        return self.corners.astype(np.float64) + self.side_px / 2


def plan_grid(slide: Slide, space: FeatureSpace | TileSize, region: Region | None) -> Grid:
    """From the header and the region alone."""
    side = tile_side(slide, space)
    left, top, right, bottom = slide.bounds
    xs = np.arange(left // side * side, min(right, slide.width - side + 1), side)
    ys = np.arange(top // side * side, min(bottom, slide.height - side + 1), side)
    if len(xs) * len(ys) > MAX_GRID_TILES:
        raise InputError(
            f"{slide.name} would have {len(xs) * len(ys):,} tiles at {slide.mpp:g} µm per pixel, "
            f"over the limit of {MAX_GRID_TILES:,}; check its mpp, or export the part that holds the tumor"
        )
    if not len(xs) * len(ys):
        raise UnusableSlide(
            f"{slide.name} covers {slide.width * slide.mpp:.0f}×{slide.height * slide.mpp:.0f} µm, "
            f"less than one tile of {space.tile_um:g} µm; check its mpp, or export a larger field"
        )
    corners = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    if region is None:
        return Grid(side, corners, 0)
    _require_on_slide(region, slide)
    inside = region.holds(corners + side / 2)
    if not inside.any():
        raise UnusableSlide(
            f"no tile of {slide.name} ({space.tile_um:g} µm) has its center in the annotation ({region}, "
            f"{region.area.area * slide.mpp**2 / 1e6:.2g} mm²); outline a larger area"
        )
    return Grid(side, corners[inside], int((~inside).sum()))


def tile_side(slide: Slide, space: FeatureSpace | TileSize) -> int:
    needed_mpp = space.tile_um / space.tile_px
    if slide.mpp > MAX_ENLARGEMENT * needed_mpp:
        raise InputError(
            f"{slide.name} at {slide.mpp:g} µm per pixel is too coarse for tiles at {needed_mpp:.2g}; "
            "check that mpp is µm per pixel (about 0.5 at 20×), not the magnification"
        )
    side = space.tile_um / slide.mpp
    if side / slide.downsamples[slide.level_for(side / space.tile_px)] > MAX_READ_PX:
        raise InputError(
            f"a tile of {slide.name} at {slide.mpp:g} µm per pixel would be {side:,.0f} px wide, over the limit "
            f"of {MAX_READ_PX:,}; check that mpp is µm per pixel (about 0.25 at 40×)"
        )
    return int(round(side, 6))  # 400 / 0.4 may fall a hair short of 1000.


def _require_on_slide(region: Region, slide: Slide) -> None:
    on_slide = region.area.intersection(shapely.box(0, 0, slide.width, slide.height))
    if on_slide.area < (1 - MAX_ANNOTATION_OUTSIDE) * region.area.area:
        left, top, right, bottom = region.area.bounds
        raise InputError(
            f"the annotation {region.file.name} lies outside {slide.name} (annotation x {left:.0f}..{right:.0f}, "
            f"y {top:.0f}..{bottom:.0f}; slide {slide.width}×{slide.height} px); check that it was drawn on this slide"
        )
