"""Tiles as QuPath's GeoJSON: as an outlined region, which `annotations` reads back, or one by one with their values.

Positions are pixels of level 0. QuPath measures them from `bounds_corner`, where the scanned area begins.
"""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

import numpy as np
import shapely
from shapely import affinity
from shapely.geometry import mapping
from shapely.geometry.base import BaseGeometry

from vbiopsy.core.files import atomic_file

QUPATH_TUMOR = {"name": "Tumor", "color": [200, 0, 0]}


def outline_tiles(centers_px: np.ndarray, side_px: float) -> BaseGeometry:
    """The area that these tiles cover."""
    return shapely.union_all(_squares(centers_px, side_px)).simplify(0)


def beside(name: str, stem: str) -> str:
    """What to call a slide's outline so that it is found again: as the slide, in a folder where two have one stem."""
    return (PurePosixPath(name).parent / stem).as_posix()


def write_tumor_outline(path: Path, area: BaseGeometry, bounds_corner: tuple[int, int]) -> None:
    shifted = affinity.translate(area, -bounds_corner[0], -bounds_corner[1])
    about = {"objectType": "annotation", "name": "model-labelled by vbiopsy", "classification": QUPATH_TUMOR}
    _write_objects(path, ((part, about) for part in shapely.get_parts(shifted)))


def write_tile_values(
    path: Path, centers_px: np.ndarray, side_px: float, values: Mapping[str, np.ndarray], bounds_corner: tuple[int, int]
) -> None:
    """Each value becomes a measurement of QuPath's tiles, which its measurement maps show in color."""

    def about(row: int) -> dict[str, object]:
        # JSON has no word for a missing number.
        known = {name: float(f"{column[row]:.6g}") for name, column in values.items() if np.isfinite(column[row])}
        return {"objectType": "tile", "measurements": known}

    squares = _squares(centers_px - np.array(bounds_corner), side_px)
    _write_objects(path, ((square, about(row)) for row, square in enumerate(squares)))


def _squares(centers_px: np.ndarray, side_px: float) -> np.ndarray:
    """Each is grown to whole pixels, so that neighbors join."""
    low, high = np.floor(centers_px - side_px / 2 + 1e-6), np.ceil(centers_px + side_px / 2 - 1e-6)
    return shapely.box(*low.T, *high.T)


def _write_objects(path: Path, objects: Iterable[tuple[BaseGeometry, Mapping[str, object]]]) -> None:
    features = [{"type": "Feature", "geometry": mapping(shape), "properties": about} for shape, about in objects]
    with atomic_file(path) as temporary:
        temporary.write_text(json.dumps({"type": "FeatureCollection", "features": features}), encoding="utf-8")
