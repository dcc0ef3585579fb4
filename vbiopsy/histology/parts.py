"""Everything that a histology source holds, embedded: one part for each slide or bag, or one for all its tiles."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import NDArray

from vbiopsy.core.errors import InputError
from vbiopsy.core.files import file_stem
from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.bags import Bag, Origin, join_bags, read_bag
from vbiopsy.histology.embedder import Embedder, Store
from vbiopsy.histology.embedding import checked_bag, embed_stream, slide_bag
from vbiopsy.histology.plan import Item, Plan, describe_resizing, describe_skipped, require_positions
from vbiopsy.histology.region import Region, read_region, region_on
from vbiopsy.histology.rejection import NoTissue
from vbiopsy.histology.sampling import sample_tiles
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.histology.slide import Slide, UnusableSlide
from vbiopsy.histology.tiles import Pixels, marked_synthetic, open_image, read_tile, write_tile
from vbiopsy.histology.tumor import NoTumor, TumorFinder

if TYPE_CHECKING:
    from vbiopsy.histology.extractors import Extractor

Used = TypeVar("Used")


@dataclass(frozen=True)
class Part:
    name: str
    bag: Bag
    note: str
    tile: Callable[[int], Pixels] | None = None
    """Reads the real tile of one row of the bag, at `tile_px`. A stored bag has no pixels."""
    synthetic_rows: frozenset[int] = frozenset()
    """The rows whose image is marked as a generator's."""
    weights: NDArray[np.float64] | None = None
    """Where the bag is a sample, how many of the slide's tiles each row stands for."""
    is_whole: bool = True
    """Whether every tile could be read."""


@dataclass(frozen=True)
class Parts:
    parts: tuple[Part, ...]
    left_out: tuple[str, ...]
    """Why each slide that is not among the parts could not be used."""
    notes: tuple[str, ...]
    is_final: bool = True
    """Whether a second try would give the same. One that could not be read may have met a fault of the network."""

    @property
    def bag(self) -> Bag:
        return join_bags([part.bag for part in self.parts])


def embed_plan(
    plan: Plan,
    space: FeatureSpace,
    get_extractor: Callable[[], Extractor],
    settings: HistologySettings,
    thumbnails: Path | None = None,
    finder: TumorFinder | None = None,
    store: Store | None = None,
    *,
    sampled: bool = False,
) -> Parts:
    """A slide with no annotation is used whole, and `auto` needs a `finder`. `get_extractor` is not called for bags.

    If `sampled`, a large slide gives only as many tiles as its mean needs.
    """
    if plan.kind == "bag":
        read = partial(stored_part, mpp=plan.mpp, space=space, settings=settings, finder=finder)
        return _gather(*each_usable(plan.items, read), plan)
    extractor = get_extractor()
    space.require_same(extractor.space, ours="the pack", theirs="the extractor")
    if plan.kind == "tile":
        tiles = _fields_part(plan, extractor, settings) if plan.mpp else _tiles_part(plan, extractor)
        return _gather([_tumor_of(tiles, finder) if plan.is_auto else tiles], [], plan)

    def embed(item: Item) -> Part:
        thumbnail = thumbnails / f"{file_stem(item.name)}.png" if thumbnails else None
        return _slide_part(item, plan.mpp, extractor, settings, thumbnail, finder, store, sampled=sampled)

    return _gather(*each_usable(plan.items, embed), plan)


def each_usable(
    items: Iterable[Item], use: Callable[[Item], Used], passed_over: type[InputError] = UnusableSlide
) -> tuple[list[Used], list[InputError]]:
    """What `use` gives for each file, and why the others are left out. Any other error stops the whole source."""
    used: list[Used] = []
    left_out: list[InputError] = []
    for item in items:
        try:
            used.append(use(item))
        except passed_over as error:
            left_out.append(error.with_traceback(None))  # It would keep the slide's features in memory.
    return used, left_out


def _gather(parts: list[Part], errors: list[InputError], plan: Plan) -> Parts:
    left_out = tuple(map(str, errors))
    if not parts:
        raise (NoTumor if all(isinstance(error, NoTumor) for error in errors) else UnusableSlide)(" | ".join(left_out))
    is_final = _all_was_read(parts, errors)
    named = len(parts) + len(left_out) > 1
    notes = [f"{part.name}: {part.note}" if named else part.note for part in parts]
    return Parts(tuple(parts), left_out, (*(f"left out: {why}" for why in left_out), *notes, *plan.notes), is_final)


def _all_was_read(parts: list[Part], errors: list[InputError]) -> bool:
    return all(part.is_whole for part in parts) and all(isinstance(error, NoTissue | NoTumor) for error in errors)


def _slide_part(
    item: Item,
    mpp: float | None,
    extractor: Extractor,
    settings: HistologySettings,
    thumbnail: Path | None = None,
    finder: TumorFinder | None = None,
    store: Store | None = None,
    *,
    sampled: bool = False,
) -> Part:
    """The thumbnail is written even if no tile is kept. A finder shows its own."""
    region: Region | None
    with Slide(item.path, mpp, item.label) as slide, Embedder(slide, extractor, settings, store) as embedder:
        if item.is_auto:
            assert finder
            tiles, region = finder.on_slide(embedder, item.name, sampled=sampled)
        else:
            region = region_on(slide, item.annotation, settings.roi_labels)
            sample = sample_tiles(embedder, region) if sampled else None
            tiles = sample or embedder.all_in(region)
            if thumbnail:
                write_tile(thumbnail, tiles.thumbnail(slide, region), synthetic=False)
        bag, note = slide_bag(slide, tiles, region)
    bag = replace(bag, origins=(bag.origins[0].model_copy(update={"name": item.name}),))
    synthetic_rows = frozenset(range(len(bag.features)) if slide.synthetic else ())
    weights = tiles.sample.weights if tiles.sample else None
    tile = partial(_slide_tile, item.path, bag)
    return Part(item.name, bag, note, tile, synthetic_rows, weights, is_whole=not slide.met_read_error)


def _slide_tile(path: Path, bag: Bag, row: int) -> Pixels:
    origin, size = bag.origins[0], bag.space.tile_px
    assert bag.centers_px is not None
    assert origin.side_px
    left, top = bag.centers_px[row] - origin.side_px / 2
    with Slide(path, origin.mpp) as slide:
        return slide.read_square(left, top, origin.side_px, size)


def _tiles_part(plan: Plan, extractor: Extractor) -> Part:
    """Each image is one tile, whatever its pixel size."""
    space, sizes, synthetic = extractor.space, set(), set()

    def read(item: Item) -> Pixels | str:
        try:
            with open_image(item.path) as image:
                tile = read_tile(item.path, space.tile_px)
        except InputError as error:
            return str(error)
        sizes.add(image.width)
        if marked_synthetic(image):
            synthetic.add(item.path)
        return extractor.window(tile)

    embedded = embed_stream(plan.items, read, extractor)
    kept = [plan.items[index] for index in embedded.kept]
    note = f"{len(kept)} tiles" + describe_skipped(list(embedded.rejected), len(kept)) + describe_resizing(sizes, space)
    origins = tuple(Origin(name=item.name, n_tiles=1, region="tiles") for item in kept)
    bag = checked_bag(Path(plan.name), embedded.features, space, None, origins)
    synthetic_rows = frozenset(row for row, item in enumerate(kept) if item.path in synthetic)
    is_whole = not embedded.rejected
    return Part(
        plan.name, bag, note, lambda row: read_tile(kept[row].path, space.tile_px), synthetic_rows, is_whole=is_whole
    )


def _fields_part(plan: Plan, extractor: Extractor, settings: HistologySettings) -> Part:
    """Each image has a known scale, and is cut into tiles as a slide is."""
    parts, problems = each_usable(plan.items, lambda item: _slide_part(item, plan.mpp, extractor, settings))
    skipped = describe_skipped(problems, len(parts))
    bag = join_bags([part.bag for part in parts])
    bag = replace(bag, origins=tuple(origin.model_copy(update={"region": "tiles"}) for origin in bag.origins))
    readers = [partial(part.tile, row) for part in parts if part.tile for row in range(len(part.bag.features))]
    synthetic = np.concatenate([np.full(len(part.bag.features), bool(part.synthetic_rows)) for part in parts])
    note = f"{len(readers)} tiles cut from {len(parts)} images at {plan.mpp:g} µm per pixel (as given){skipped}"
    synthetic_rows = frozenset(np.flatnonzero(synthetic).tolist())
    is_whole = _all_was_read(parts, problems)
    return Part(plan.name, bag, note, lambda row: readers[row](), synthetic_rows, is_whole=is_whole)


def _tumor_of(part: Part, finder: TumorFinder | None) -> Part:
    """For tiles that were embedded before the choice."""
    assert finder
    chosen, note = finder.in_bag(part.bag, part.name)
    bag = part.bag.rows(chosen)
    origins = [
        origin.model_copy(update={"region": "annotation"}) if origin.region == "whole slide" else origin
        for origin in bag.origins
    ]
    rows = np.flatnonzero(chosen).tolist()
    read = part.tile
    return Part(
        part.name,
        replace(bag, origins=tuple(origins)),
        f"{part.note}; {note}",
        (lambda row: read(rows[row])) if read else None,
        frozenset(row for row, earlier in enumerate(rows) if earlier in part.synthetic_rows),
        is_whole=part.is_whole,
    )


def stored_part(
    item: Item,
    mpp: float | None,
    space: FeatureSpace,
    settings: HistologySettings,
    owner: str = "the pack",
    finder: TumorFinder | None = None,
) -> Part:
    bag = read_bag(item.path, settings.stated_space(space), expected=space, mpp=mpp, owner=owner)
    if item.is_auto:
        return _tumor_of(Part(item.name, bag, f"{len(bag.features)} tiles from a bag"), finder)
    if not item.annotation:
        unknown = any(origin.region == "unknown" for origin in bag.origins)
        caveat = ", which does not say whether they are all tumor" if unknown else ""
        return Part(item.name, bag, f"{len(bag.features)} tiles from a bag{caveat}")
    require_positions(item, bag.origins, bag.centers_px is not None)
    assert bag.centers_px is not None
    origin = bag.origins[0]
    region = read_region(item.annotation, settings.roi_labels, origin.bounds_corner or (0, 0))
    if not (inside := region.holds(bag.centers_px)).any():
        raise InputError(f"no tile of {item.path.name} is in the annotation ({region}); check that it is this slide's")
    within = origin.model_copy(update={"n_tiles": int(inside.sum()), "region": "annotation"})
    note = f"{within.n_tiles} of a bag's {len(inside)} tiles; {region}"
    if origin.bounds_corner is None and item.annotation.suffix.lower().endswith("json"):
        note += "; the slide is taken to have no bounds, which MRXS and SCN files do have"
    return Part(item.name, Bag(bag.features[inside], bag.space, bag.centers_px[inside], (within,)), note)
