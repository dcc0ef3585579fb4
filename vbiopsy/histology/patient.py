"""A patient's training target: the mean feature vector of the tumor tiles of all their slides."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.bags import Bag
from vbiopsy.histology.parts import Part, embed_plan
from vbiopsy.histology.plan import plan_tumor, require_tumor_bag
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.histology.slide import UnusableSlide
from vbiopsy.histology.source import HistologySource
from vbiopsy.histology.tiles import Pixels
from vbiopsy.histology.tumor import TumorFinder

if TYPE_CHECKING:
    from vbiopsy.histology.extractors import Extractor

GALLERY_TILES = 4


@dataclass(frozen=True)
class ExampleTile:
    pixels: Pixels
    synthetic: bool
    """Whether a generator drew it, as in a simulated cohort."""
    features: NDArray[np.float32]


@dataclass(frozen=True)
class PatientHistology:
    bag: Bag
    mean: NDArray[np.float32]
    example_tile: ExampleTile | None
    """The tile whose features are nearest to the mean; a stored bag has none."""
    notes: tuple[str, ...]
    gallery: tuple[ExampleTile, ...] = ()
    """That tile, and a few more that are ever farther from the mean."""


def embed_patient(
    source: HistologySource,
    space: FeatureSpace,
    get_extractor: Callable[[], Extractor],
    settings: HistologySettings,
    finder: TumorFinder | None = None,
) -> PatientHistology:
    """Every tile counts once, so a slide with more tumor weighs more. `get_extractor` is not called for bags."""
    plan = plan_tumor(source, settings)
    embedded = embed_plan(plan, space, get_extractor, settings, finder=finder)
    if plan.kind == "bag":
        items = {item.name: item for item in plan.items}
        for part in embedded.parts:
            require_tumor_bag(items[part.name], part.bag.origins, settings)
    bag = embedded.bag
    gallery = tuple(_gallery(embedded.parts, bag.mean))
    return PatientHistology(bag, bag.mean, gallery[0] if gallery else None, embedded.notes, gallery)


def _gallery(parts: tuple[Part, ...], mean: NDArray[np.float32]) -> Iterator[ExampleTile]:
    places = [(part, row) for part in parts for row in range(len(part.bag.features))]
    distances = np.concatenate([np.abs(part.bag.features - mean).mean(axis=1) for part in parts])
    for position in np.argsort(distances, kind="stable")[:: math.ceil(len(places) / GALLERY_TILES)]:
        part, row = places[position]
        with suppress(UnusableSlide):  # Damage outside the extractor's window costs the picture, not the patient.
            if part.tile:
                yield ExampleTile(part.tile(row), row in part.synthetic_rows, part.bag.features[row])
