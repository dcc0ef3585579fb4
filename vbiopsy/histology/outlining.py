"""Tiles as an outlined region, written as QuPath's GeoJSON, which `annotations` reads back."""

import json
from pathlib import Path

import numpy as np
import shapely
from shapely import affinity
from shapely.geometry import mapping
from shapely.geometry.base import BaseGeometry

from vbiopsy.core.files import atomic_file


def outline_tiles(centers_px: np.ndarray, side_px: float) -> BaseGeometry:
    """The area that these tiles cover. Each is grown to whole pixels, so that neighbors join."""
    low, high = np.floor(centers_px - side_px / 2 + 1e-6), np.ceil(centers_px + side_px / 2 - 1e-6)
    return shapely.union_all(shapely.box(*low.T, *high.T)).simplify(0)


def write_tumor_outline(path: Path, area: BaseGeometry, bounds_corner: tuple[int, int]) -> None:
    """QuPath measures from `bounds_corner`, where the scanned area begins."""
    shifted = affinity.translate(area, -bounds_corner[0], -bounds_corner[1])
    about = {"objectType": "annotation", "name": "model-labelled by vbiopsy", "classification": {"name": "Tumor"}}
    features = [
        {"type": "Feature", "geometry": mapping(part), "properties": about} for part in shapely.get_parts(shifted)
    ]
    with atomic_file(path) as temporary:
        temporary.write_text(json.dumps({"type": "FeatureCollection", "features": features}), encoding="utf-8")
