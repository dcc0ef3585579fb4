"""A patient's training target: the mean feature vector of the tumor tiles of all their slides."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.bags import Bag
from vbiopsy.histology.embedder import Store
from vbiopsy.histology.parts import Part, embed_plan
from vbiopsy.histology.plan import plan_tumor, require_tumor_bag
from vbiopsy.histology.sampling import SEED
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
    """All the tumor's tiles, or a sample in which each of them had the same chance."""
    mean: NDArray[np.float32]
    example_tile: ExampleTile | None
    """The tile of the bag whose features are nearest to the mean; a stored bag has none."""
    notes: tuple[str, ...]
    gallery: tuple[ExampleTile, ...] = ()
    """That tile, and a few more that are ever farther from the mean."""
    sampled: tuple[tuple[int, int], ...] = ()
    """For each slide that was sampled, how many of its tumor's tiles were embedded, and how many there are."""
    is_final: bool = True
    """Whether a second try would give the same."""


def embed_patient(
    source: HistologySource,
    space: FeatureSpace,
    get_extractor: Callable[[], Extractor],
    settings: HistologySettings,
    finder: TumorFinder | None = None,
    store: Store | None = None,
) -> PatientHistology:
    """Every tile counts once, so a slide with more tumor weighs more. `get_extractor` is not called for bags."""
    plan = plan_tumor(source, settings)
    embedded = embed_plan(plan, space, get_extractor, settings, finder=finder, store=store, sampled=True)
    if plan.kind == "bag":
        items = {item.name: item for item in plan.items}
        for part in embedded.parts:
            require_tumor_bag(items[part.name], part.bag.origins, settings)
    bag = embedded.bag
    parts = embedded.parts
    weights = [np.ones(len(part.bag.features)) if part.weights is None else part.weights for part in parts]
    sampled = tuple((len(part.weights), round(part.weights.sum())) for part in parts if part.weights is not None)
    mean = np.average(bag.features, 0, np.concatenate(weights)).astype(np.float32) if sampled else bag.mean
    even = _evenly(weights)
    gallery = tuple(_gallery(parts, even, mean))
    example = gallery[0] if gallery else None
    return PatientHistology(bag.rows(even), mean, example, embedded.notes, gallery, sampled, embedded.is_final)


def _evenly(weights: list[NDArray[np.float64]]) -> NDArray[np.bool_]:
    """Which rows to keep, so that a small slide that was embedded whole has no more than its share of them."""
    stands_for = np.concatenate([np.full(len(of_slide), of_slide.mean()) for of_slide in weights])
    return np.random.default_rng(SEED).random(len(stands_for)) < stands_for / stands_for.max()


def _gallery(parts: tuple[Part, ...], even: NDArray[np.bool_], mean: NDArray[np.float32]) -> Iterator[ExampleTile]:
    places = list(compress(((part, row) for part in parts for row in range(len(part.bag.features))), even))
    distances = np.concatenate([np.abs(part.bag.features - mean).mean(axis=1) for part in parts])[even]
    for position in np.argsort(distances, kind="stable")[:: math.ceil(len(places) / GALLERY_TILES)]:
        part, row = places[position]
        with suppress(UnusableSlide):  # Damage outside the extractor's window costs the picture, not the patient.
            if part.tile:
                yield ExampleTile(part.tile(row), row in part.synthetic_rows, part.bag.features[row])
