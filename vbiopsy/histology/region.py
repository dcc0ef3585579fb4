"""The tumor region: which of a file's outlines count, and what is cut out of them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.histology.annotations import read_outlines
from vbiopsy.histology.classes import Meaning, meaning_of
from vbiopsy.histology.ndpa import Glass
from vbiopsy.histology.slide import Slide
from vbiopsy.histology.source import is_auto


@dataclass(frozen=True)
class Region:
    area: BaseGeometry
    file: Path
    labels: tuple[str, ...]
    other_labels: tuple[str, ...]

    def holds(self, points: NDArray) -> NDArray[np.bool_]:
        return shapely.contains_xy(self.area, points)

    def __str__(self) -> str:
        others = f" (not {some_of(self.other_labels)})" if self.other_labels else ""
        place = "" if is_auto(self.file) else f" in {self.file.name}"
        return f"{', '.join(self.labels)}{others}{place}"


def region_on(slide: Slide, annotation: Path | None, labels: tuple[str, ...]) -> Region | None:
    """None for a slide with no annotation."""
    return read_region(annotation, labels, slide.bounds[:2], slide.glass) if annotation else None


def read_region(
    path: Path, labels: tuple[str, ...] = (), bounds_corner: tuple[int, int] = (0, 0), glass: Glass | None = None
) -> Region:
    """The outlines of these classes (by default, those that mean tumor), less any marked as not tumor within them."""
    outlines = read_outlines(path, bounds_corner, glass)
    present = {label: meaning_of(label) for label in sorted({outline.label for outline in outlines})}
    try:
        chosen = _named(present, labels) if labels else _meaning_tumor(present)
    except InputError as error:
        raise InputError(
            f"{path.name} has the classes {some_of(present, 12)}, and {error}; "
            "list the tumor's classes in the setting histology.roi_labels"
        ) from error
    others = [each.area for each in outlines if each.label not in chosen and present[each.label] is Meaning.NOT_TUMOR]
    # An outline around the whole tumor, such as a lobe marked as stroma, is its surroundings and no hole.
    parts = [
        each.area.difference(shapely.union_all([other for other in others if not other.covers(each.area)]))
        for each in outlines
        if each.label in chosen
    ]
    area = shapely.union_all(parts)
    shapely.prepare(area)
    return Region(area, path, tuple(chosen), tuple(label for label in present if label not in chosen))


def _named(present: dict[str, Meaning], labels: tuple[str, ...]) -> list[str]:
    """A name also takes the classes derived from it, such as `Tumor: Positive`, but not `Tumor: Necrosis`."""
    wanted = {label.strip().casefold() for label in labels}

    def is_wanted(label: str) -> bool:
        parts = [part for part in (label, *label.split(":")) if part.strip().casefold() in wanted]
        cut_out = present[label] is Meaning.NOT_TUMOR
        return any(not cut_out or meaning_of(part) is Meaning.NOT_TUMOR for part in parts)

    chosen = list(filter(is_wanted, present))
    if not chosen:
        raise InputError(f"none is {' or '.join(labels)}")
    return chosen


def _meaning_tumor(present: dict[str, Meaning]) -> list[str]:
    unclear = [label for label, meaning in present.items() if meaning is Meaning.UNCLEAR]
    if unclear:
        raise InputError(f"it is not clear whether {some_of(map(repr, unclear))} is tumor")
    if list(present.values()) == [Meaning.UNNAMED]:
        return list(present)
    chosen = [label for label, meaning in present.items() if meaning is Meaning.TUMOR]
    if not chosen:
        raise InputError("none is named as tumor")
    return chosen
