"""A patient's training target: the mean feature vector of the tumor tiles of all their slides."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.bags import Bag
from vbiopsy.histology.parts import Part, embed_plan
from vbiopsy.histology.plan import plan_source, require_annotated, require_tumor_bag
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.histology.slide import UnusableSlide
from vbiopsy.histology.source import HistologySource
from vbiopsy.histology.tiles import Pixels

if TYPE_CHECKING:
    from vbiopsy.histology.extractors import Extractor


@dataclass(frozen=True)
class ExampleTile:
    pixels: Pixels
    synthetic: bool
    """Whether a generator drew it, as in a simulated cohort."""


@dataclass(frozen=True)
class PatientHistology:
    bag: Bag
    mean: NDArray[np.float32]
    example_tile: ExampleTile | None
    """The tile whose features are nearest to the mean; a stored bag has none."""
    notes: tuple[str, ...]


def embed_patient(
    source: HistologySource, space: FeatureSpace, get_extractor: Callable[[], Extractor], settings: HistologySettings
) -> PatientHistology:
    """Every tile counts once, so a slide with more tumor weighs more. `get_extractor` is not called for bags."""
    plan = plan_source(source, settings)
    require_annotated(plan, settings)
    embedded = embed_plan(plan, space, get_extractor, settings)
    if plan.kind == "bag":
        for item, part in zip(plan.items, embedded.parts, strict=True):
            require_tumor_bag(item, part.bag.origins, settings)
    bag = embedded.bag
    return PatientHistology(bag, bag.mean, _nearest_tile(embedded.parts, bag.mean), embedded.notes)


def _nearest_tile(parts: tuple[Part, ...], mean: NDArray[np.float32]) -> ExampleTile | None:
    distances = [np.abs(part.bag.features - mean).mean(axis=1) for part in parts]
    part, distance = min(zip(parts, distances, strict=True), key=lambda pair: pair[1].min())
    row = int(distance.argmin())
    with suppress(UnusableSlide):  # Damage outside the extractor's window costs the picture, not the patient.
        return ExampleTile(part.tile(row), row in part.synthetic_rows) if part.tile else None
    return None
