"""`vbiopsy search add`: tiles, slides or bags go into an index, which is made if there is none."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from vbiopsy.apps.search.index.catalog import Source
from vbiopsy.apps.search.index.manifest import require_within_limit
from vbiopsy.apps.search.index.writer import IndexWriter
from vbiopsy.apps.search.opening import open_writer
from vbiopsy.apps.search.options import AddOptions
from vbiopsy.apps.search.report.hits import contents_section
from vbiopsy.apps.search.sources import content_digest, describe_sources, relabelled
from vbiopsy.classifiers.settings import Cutting
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.progress import track
from vbiopsy.core.space import FeatureSpace
from vbiopsy.core.tables import column_key
from vbiopsy.histology.bags import Bag
from vbiopsy.histology.inputs import HistologyFiles, find_histology
from vbiopsy.histology.parts import stored_part
from vbiopsy.histology.plan import plan_files, require_one_annotation_each
from vbiopsy.inputs.auto_roi import finder_without_pack
from vbiopsy.inputs.file_table import EACH_FILE, SLIDE_KEYS, USUAL_TABLE, describe_files
from vbiopsy.inputs.space_choice import SpaceChoice
from vbiopsy.inputs.tile_collection import NoTiles, Place, TileCollection, read_tiles
from vbiopsy.report.left_out import remarks_section
from vbiopsy.report.words import counted
from vbiopsy.runs.command import command
from vbiopsy.runs.results import Result, Results
from vbiopsy.runs.status import Status, failures_among, status_table
from vbiopsy.runs.tile_store import TileStore

STAGE = "histology"
TILES_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class IndexResult(Result):
    n_tiles: int
    n_added: int
    statuses: tuple[Status, ...]


@command
def search_add(options: AddOptions) -> IndexResult:
    found = find_histology(options.input, skip=options.index)
    require_one_annotation_each(found, options.roi)
    files = describe_files(found, options.labels, options.group)
    # A pack in a shared config file is only a default: it conflicts neither with --extractor nor with the index.
    pack = options.pack if options.was_given("pack") else None
    choice = SpaceChoice(options.extractor, pack, options.tile_um, options.tile_px)
    with Results(options, path=options.index) as folder:
        writer = open_writer(options.index, found, choice, options.config)
        before = writer.manifest.n_tiles
        described = describe_sources(files, found.kind, writer.sources)
        new, known, statuses = _sort_out(found, described, writer)
        if options.labels or options.group or (found.root / USUAL_TABLE).is_file():
            regroup = bool(options.group) or column_key(files.group_by or EACH_FILE) not in (EACH_FILE, *SLIDE_KEYS)
            writer.sources = [
                relabelled(one, known[one.content], regroup=regroup) if one.content in known else one
                for one in writer.sources
            ]
        notes = list(files.notes)
        try:
            if found.kind == "bag":
                statuses += _add_bags(found, new, options, writer)
            elif new:
                statuses += _add_images(found, new, options, writer, notes)
        except KeyboardInterrupt:
            writer.commit()
            raise
        failures = failures_among(statuses)
        if len(failures) == len(statuses):
            reason = statuses[0].message if statuses else some_of(notes, 1)
            raise InputError(
                f"nothing in {options.input} can be used ({len(found.files):,} files). The first: {reason}"
            )
        opened = writer.finish()
        sections = [contents_section(opened), remarks_section(status_table(statuses), notes)]
        folder.finish("Search index", sections, statuses=statuses)
    slides = len(set(opened.catalog.sources.slide))
    held = f"The index holds {counted(len(opened), 'tile')} of {counted(slides, 'slide')}."
    headline = " ".join([f"Added {len(opened) - before:,} tiles.", held, *notes])
    return IndexResult(folder.path, headline, failures, len(opened), len(opened) - before, tuple(statuses))


def _sort_out(
    found: HistologyFiles, described: Mapping[str, Source], writer: IndexWriter
) -> tuple[dict[str, Source], dict[str, Source], list[Status]]:
    """The new files by name, those that the index holds by content, and the status of all but the new."""
    stored = {source.content: source.name for source in writer.sources}
    seen = dict(stored)
    new, known = {}, dict[str, Source]()
    statuses = []
    for name, file in track(found.by_name.items(), "Identifying the files"):
        if name not in described:
            continue
        try:
            content = content_digest(file, found.kind)
        except OSError as error:
            statuses.append(Status(name, "failed", STAGE, f"{file} cannot be read ({error.strerror}); check it"))
            continue
        if content in seen:
            statuses.append(Status(name, message=f"already in the index, as {seen[content]}"))
            if content in stored:
                known.setdefault(content, described[name])
        else:
            new[name] = replace(described[name], content=content)
            seen[content] = name
    return new, known, statuses


def _add_images(
    found: HistologyFiles, new: Mapping[str, Source], options: AddOptions, writer: IndexWriter, notes: list[str]
) -> list[Status]:
    space = writer.manifest.space
    given = options.model_dump(include={"roi", "mpp", "max_tiles"}, exclude_none=True)
    cutting = Cutting(**given).model_copy(update={"tile_um": space.tile_um, "tile_px": space.tile_px})
    try:
        tiles = read_tiles(found, cutting, options.config.histology, options.seed, only=new)
    except NoTiles as error:
        return error.statuses
    require_within_limit(writer.manifest.n_tiles + len(tiles), space)
    notes += tiles.notes
    statuses = {status.patient: status for status in tiles.statuses}
    for rows, sources in track(list(_batches(tiles, new)), "Embedding"):
        part = tiles.rows(rows)
        try:
            centers = np.array([_center(place) for place in part.places])
            writer.add_tiles(sources, part.tiles.__getitem__, centers, _known(part.places, space))
        except InputError as error:
            statuses |= {source.name: Status(source.name, "failed", STAGE, str(error)) for source in sources}
    return list(statuses.values())


def _batches(tiles: TileCollection, new: Mapping[str, Source]) -> Iterator[tuple[range, list[Source]]]:
    """Runs of whole files. One that was cut into tiles is alone in its run, so that it fails alone."""
    start, end, sources = 0, 0, []
    for name, group in groupby(tiles.places, lambda place: place.source):
        places = list(group)
        sources.append(replace(new[name], n_tiles=len(places), synthetic=places[0].synthetic))
        end += len(places)
        if end - start >= TILES_AT_ONCE or places[0].square or end == len(tiles):
            yield range(start, end), sources
            start, sources = end, []


def _known(places: Sequence[Place], space: FeatureSpace) -> dict[int, np.ndarray]:
    """By position, the features that another command has made of one slide's tiles."""
    first = places[0]
    if first.square is None:
        return {}
    stored = TileStore(None).shelf(first.file, space, first.square[2]).recall()
    corners = (place.square[:2] if place.square else None for place in places)
    return {position: stored[corner] for position, corner in enumerate(corners) if corner in stored}


def _center(place: Place) -> tuple[float, float]:
    left, top, side = place.square or (np.nan,) * 3
    return left + side / 2, top + side / 2


def _add_bags(
    found: HistologyFiles, new: Mapping[str, Source], options: AddOptions, writer: IndexWriter
) -> list[Status]:
    settings = options.config.histology
    files = found.by_name
    statuses = []
    for name, source in track(list(new.items()), "Reading bags"):
        try:
            (item,) = plan_files(name, replace(found, files=(files[name],)), options.roi, options.mpp, settings).items
            finder = finder_without_pack(item, settings)
            bag = stored_part(item, options.mpp, writer.manifest.space, settings, "the index", finder).bag
            rng = np.random.default_rng([options.seed, *name.encode()])
            rows = np.sort(rng.permutation(len(bag.features))[: options.max_tiles])
            centers = None if bag.centers_px is None else bag.centers_px[rows]
            writer.add_vectors(_slides_of(bag, rows, source), bag.features[rows], centers)
            statuses.append(Status(name))
        except InputError as error:
            statuses.append(Status(name, "failed", STAGE, str(error)))
    return statuses


def _slides_of(bag: Bag, rows: np.ndarray, source: Source) -> list[Source]:
    """A patient's bag may hold several slides."""
    if len(bag.origins) < 2 or bag.origins[0].region == "tiles":
        return [replace(source, n_tiles=len(rows))]
    if bag.origins[0].region == "unknown":
        raise InputError(f"it holds {len(bag.origins)} slides, perhaps of several patients; give a file for each")
    counts = np.diff(np.searchsorted(rows, np.cumsum([0, *(origin.n_tiles for origin in bag.origins)]))).tolist()
    named = ((f"{source.name}/{origin.name}", count) for origin, count in zip(bag.origins, counts, strict=True))
    return [replace(source, name=name, slide=name, n_tiles=count) for name, count in named if count]
