"""The tumor region: which of a file's outlines count, and what is cut out of them."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.histology.annotations import read_outlines

_TUMOR = re.compile(r"\b(tumou?rs?|malignant|cancer|carcinoma|invasive|idc|ilc)\b")
_BESIDE_TUMOR = re.compile(r"\b(peri|adjacent|bed|margin|front|associated|infiltrating lymphocytes|situ)\b")
_NOT_TUMOR = re.compile(
    r"\b(no tumou?r|no cancer|non|not|free|normal|benign|healthy|negative|stroma|necrosis|necrotic|"
    r"fat|adipose|background|art[ie]facts?|ignore|exclude|exclusion)\b|\bnontumou?r"
)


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
        return f"{', '.join(self.labels)}{others} in {self.file.name}"


def read_region(path: Path, labels: tuple[str, ...] = (), bounds_corner: tuple[int, int] = (0, 0)) -> Region:
    """The outlines of these classes (by default, those that mean tumor), less any marked as not tumor within them."""
    outlines = read_outlines(path, bounds_corner)
    present = sorted({outline.label for outline in outlines})
    chosen = _named(present, labels) if labels else _meaning_tumor(present)
    if not chosen:
        problem = f"none is {' or '.join(labels)}" if labels else "it is not clear which is tumor"
        raise InputError(
            f"{path.name} has the classes {some_of(present, 12)}, and {problem}; "
            "list the tumor's classes in the setting histology.roi_labels"
        )
    others = [each.area for each in outlines if each.label not in chosen and _NOT_TUMOR.search(_words(each.label))]
    # An outline around the whole tumor, such as a lobe marked as stroma, is its surroundings and no hole.
    parts = [
        each.area.difference(shapely.union_all([other for other in others if not other.covers(each.area)]))
        for each in outlines
        if each.label in chosen
    ]
    area = shapely.union_all(parts)
    shapely.prepare(area)
    return Region(area, path, tuple(chosen), tuple(label for label in present if label not in chosen))


def _words(label: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", label.casefold()))


def _named(present: list[str], labels: tuple[str, ...]) -> list[str]:
    wanted = {label.strip().casefold() for label in labels}
    return [label for label in present if wanted & {part.strip().casefold() for part in (label, *label.split(":"))}]


def _meaning_tumor(present: list[str]) -> list[str]:
    possible = [
        label for label in present if not (_NOT_TUMOR.search(_words(label)) or _BESIDE_TUMOR.search(_words(label)))
    ]
    named = [label for label in possible if _TUMOR.search(_words(label))]
    return named or (possible if len(present) == 1 else [])
