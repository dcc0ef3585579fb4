"""The input of `train generator` (slides, images, TFRecords or a cohort table) as sources that are read lazily."""

import hashlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import pandas as pd

from vbiopsy.apps.generator.survey import Survey, TrainingFile, survey_files
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.gan.crew import Crew
from vbiopsy.gan.crops import TileSource
from vbiopsy.gan.supply import Source, weight_of
from vbiopsy.histology.grid import TileSize
from vbiopsy.histology.inputs import find_tfrecords
from vbiopsy.histology.plan import Item
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.histology.slide import Slide
from vbiopsy.histology.tfrecords import read_record
from vbiopsy.histology.tiles import Pixels, read_tile
from vbiopsy.inputs.bag_plans import plan_bags
from vbiopsy.learn.tile_sets import TileSet
from vbiopsy.report.words import counted
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.resume import fingerprint
from vbiopsy.runs.status import Status

IMAGE_CACHE_BYTES = 2**30
SLIDES_KEPT_OPEN = 8
LEAST_TILES = 2


@dataclass(frozen=True)
class Listing:
    files: tuple[TrainingFile, ...]
    failures: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class TrainingData:
    sources: tuple[Source, ...]
    identity: str
    """Changes when the tiles do, but not when their folder is moved."""
    summary: str
    table: pd.DataFrame
    """A row for each slide or TFRecord file that is used."""
    failures: tuple[str, ...]


def list_files(path: Path, roi: Path | None, mpp: float | None, settings: HistologySettings, skip: Path) -> Listing:
    """TFRecords if there are any, and otherwise what `vbiopsy embed` would read."""
    records = find_tfrecords(path, skip)
    if records:
        if roi or mpp:
            raise InputError(f"{path} holds TFRecords, whose tiles are already cut; leave out --roi and --mpp")
        names = [file.relative_to(path if path.is_dir() else path.parent).as_posix() for file in records]
        pairs = zip(names, records, strict=True)
        return Listing(tuple(TrainingFile(name, "TFRecord", Item(name, file)) for name, file in pairs))
    files = []
    failures = []
    notes: dict[str, None] = {}
    for group, plan in plan_bags(path, roi, mpp, settings, skip).items():
        if isinstance(plan, Status):
            failures.append(f"{group}: {plan.message}")
        elif plan.kind == "bag":
            failures.append(f"{group} is a bag of features, which has no pixels; give slides, tiles or TFRecords")
        else:
            notes |= dict.fromkeys(plan.notes)
            for item in plan.items:
                name = item.path.relative_to(path).as_posix() if path.is_dir() else f"{group}: {item.name}"
                files.append(TrainingFile(name, "slide" if plan.kind == "slide" else "image", item, plan.mpp))
    if not files:
        raise InputError(f"nothing in {path} can be used: {some_of(failures, 2)}")
    return Listing(tuple(files), tuple(failures), tuple(notes))


def open_files(
    listing: Listing, size: TileSize, settings: HistologySettings, folder: ResultsFolder, crew: Crew
) -> TrainingData:
    """Every tile is as likely to be drawn as any other."""
    crew.require_same(fingerprint([file.name for file in listing.files]), "files")
    surveys = survey_files(listing.files, size, settings, folder, crew)
    failures = *listing.failures, *(survey.problem for survey in surveys if survey.problem)
    used = [(file, survey) for file, survey in zip(listing.files, surveys, strict=True) if survey.places.size]
    largest_bytes = max((3 * int(survey.places.prod()) for file, survey in used if file.kind == "image"), default=1)
    read_image = lru_cache(IMAGE_CACHE_BYTES // largest_bytes)(read_tile)
    open_slide = lru_cache(SLIDES_KEPT_OPEN)(Slide)
    sources = tuple(_source(file, survey, size, read_image, open_slide) for file, survey in used)
    if sum(map(weight_of, sources)) < LEAST_TILES and not any(file.mpp for file, _ in used):
        raise InputError(f"there are too few usable tiles: {some_of(failures, 2) or 'give a folder of them'}")

    stamps = [
        (file.name, file.item.path.stat().st_size, file.mpp, hashlib.sha256(survey.places.tobytes()).hexdigest())
        for file, survey in used
    ]
    kinds = Counter(file.kind for file, _ in used)
    summary = " and ".join(counted(count, kind) for kind, count in kinds.items())
    rows = [(file.name, len(survey.places), survey.note) for file, survey in used if file.kind != "image"]
    table = pd.DataFrame(rows, columns=["file", "tiles", "note"])
    return TrainingData(sources, fingerprint(stamps), summary, table, failures)


def _source(
    file: TrainingFile,
    survey: Survey,
    size: TileSize,
    read_image: Callable[[Path], Pixels],
    open_slide: Callable[[Path, float | None], Slide],
) -> Source:
    path = file.item.path
    places = survey.places
    if file.kind == "TFRecord":
        return TileSet(lambda number: read_record(path, places[number]).pixels, len(places))
    if file.kind == "slide":

        def read(number: int) -> Pixels:
            left, top, side_px = places[number].tolist()
            return open_slide(path, file.mpp).read_square(left, top, side_px, size.tile_px)

        return TileSet(read, len(places))
    height, width = places.tolist()
    side_px = size.tile_um / file.mpp if file.mpp else height
    return TileSource(partial(read_image, path), (side_px, side_px), height * width / side_px**2)
