"""Which usable tiles an image, a slide or a TFRecord file holds. No pixels are kept."""

import math
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import numpy as np
from openslide import OpenSlideError
from safetensors import safe_open
from safetensors.numpy import save

from vbiopsy.core.errors import InputError
from vbiopsy.core.progress import track
from vbiopsy.gan.crew import Crew
from vbiopsy.histology.grid import TileSize, plan_grid
from vbiopsy.histology.plan import Item
from vbiopsy.histology.rejection import BLURRED, UNREADABLE, is_blurred, require_tiles, why_no_tissue
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.histology.slide import Slide
from vbiopsy.histology.source import with_companions
from vbiopsy.histology.tfrecords import index_records, read_record, stated_tile_um
from vbiopsy.histology.tiles import read_tile
from vbiopsy.inputs.auto_roi import tumor_region
from vbiopsy.packs.tumor import find_tumor_score
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.resume import Entry, code_digest, file_stamps
from vbiopsy.runs.tumor_key import tumor_score_key

THREADS = 4
IMAGES_AT_ONCE = 256
RECORDS_TRIED = 10
SURVEY_FILE = "survey.safetensors"
KEPT = "tiles kept"


@dataclass(frozen=True)
class TrainingFile:
    name: str
    kind: Literal["image", "slide", "TFRecord"]
    item: Item
    mpp: float | None = None


@dataclass(frozen=True)
class Survey:
    places: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    """A slide's tiles as (left, top, side), the offsets of records, or an image's height and width. Empty: unusable."""
    note: str = ""
    problem: str = ""
    """Why the file, or some of it, cannot be used."""


def survey_files(
    files: Sequence[TrainingFile], size: TileSize, settings: HistologySettings, folder: ResultsFolder, crew: Crew
) -> list[Survey]:
    """The processes share the work. What slides and TFRecords hold is remembered, so that resuming is quick."""

    def entry(file: TrainingFile) -> Entry:
        outlines = [] if file.item.is_auto else [file.item.annotation]
        paths = *with_companions(file.item.path), *filter(None, outlines)
        chooser = tumor_score_key(find_tumor_score(None, settings)) if file.item.is_auto else None
        stamps = file_stamps(paths), code_digest("apps/generator/survey.py", "core", "histology", "learn")
        return Entry.of(folder, "training tiles", file.name, stamps, chooser, file.mpp, size, settings)

    def recall() -> dict[int, Survey]:
        entries = {number: entry(file) for number, file in enumerate(files) if file.kind != "image"}
        return {number: _read(stored) for number, stored in entries.items() if stored.done}

    def remember(found: dict[int, Survey]) -> None:
        for number, survey in found.items():
            if files[number].kind != "image" and not survey.problem:
                _write(entry(files[number]), survey)

    surveys = crew.first(recall)
    missing = [number for number in range(len(files)) if number not in surveys]
    at_once = crew.size * (IMAGES_AT_ONCE if all(file.kind == "image" for file in files) else THREADS)
    rounds = [missing[start : start + at_once] for start in range(0, len(missing), at_once)]
    with ThreadPoolExecutor(THREADS) as threads:
        look = partial(_survey, size=size, settings=settings)
        for numbers in rounds if crew.rank else track(rounds, "Checking the tiles"):
            shared = crew.share(lambda some: list(threads.map(look, some)), [files[number] for number in numbers])
            found = dict(zip(numbers, shared, strict=True))
            crew.first(partial(remember, found))
            surveys |= found
    return [surveys[number] for number in range(len(files))]


def _survey(file: TrainingFile, size: TileSize, settings: HistologySettings) -> Survey:
    try:
        if file.kind == "slide":
            return _slide(file, size, settings)
        return _image(file, size) if file.kind == "image" else _records(file, size)
    except InputError as error:
        return Survey(problem=str(error))


def _image(file: TrainingFile, size: TileSize) -> Survey:
    path = file.item.path
    if file.item.is_auto:
        raise InputError(f"`auto` cannot be applied to the tile {path.name}; leave out --roi, or give its --mpp")
    height, width, _ = read_tile(path).shape
    if file.mpp is None and height != width:
        raise InputError(f"{path} is {width}×{height} px, so it is not one tile; give --mpp to train on crops of it")
    crop_px = size.tile_um / file.mpp if file.mpp else height
    if not 1 <= round(crop_px) <= min(height, width):
        raise InputError(f"{path} is {width}×{height} px, but a tile is {crop_px:.0f} px; check --mpp and --tile-um")
    return Survey(np.array([height, width]))


def _records(file: TrainingFile, size: TileSize) -> Survey:
    path = file.item.path
    problem = ""
    stated_um = stated_tile_um(path)
    if stated_um and not math.isclose(stated_um, size.tile_um, rel_tol=0.01):
        raise InputError(
            f"{path} holds tiles of {stated_um} µm, by its folder's name, not of {size.tile_um:g}; "
            "give the folder that matches, or check --tile-um"
        )
    index = index_records(path)
    for offset in index.offsets[:RECORDS_TRIED]:
        try:
            side_px = len(read_record(path, offset).pixels)
        except InputError as error:
            problem = problem or str(error)
            continue
        resized = f", resized to {size.tile_px}" if side_px != size.tile_px else ""
        return Survey(index.offsets, f"{side_px} px{resized}; taken to be {size.tile_um:g} µm wide", index.damage)
    raise InputError(problem)


def _slide(file: TrainingFile, size: TileSize, settings: HistologySettings) -> Survey:
    path = file.item.path
    with Slide(path, file.mpp) as slide:
        region = tumor_region(slide, file.item, settings)
        grid = plan_grid(slide, size, region)
        verdicts = [_verdict(slide, x, y, grid.side_px, size, settings) for x, y in grid.corners.tolist()]
    counts = Counter({KEPT: 0, "outside the annotation": grid.n_outside}) + Counter(verdicts)
    told = ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items())
    require_tiles(slide, counts[KEPT], counts[UNREADABLE], told)
    corners = grid.corners[np.array(verdicts) == KEPT]
    places = np.column_stack([corners, np.full(len(corners), grid.side_px)])
    problem = f"{path.name} is damaged in places ({told}); copy it again" if counts[UNREADABLE] else ""
    return Survey(places, f"{told}; {region or 'whole slide'}; {slide.mpp:.4g} µm per pixel", problem)


def _verdict(slide: Slide, left: int, top: int, side_px: int, size: TileSize, settings: HistologySettings) -> str:
    try:
        reason = why_no_tissue(slide, left, top, side_px, settings)
        if reason:
            return reason
        tile_size = size.tile_px, size.tile_px
        if settings.min_sharpness and is_blurred(slide.read(left, top, side_px, side_px, tile_size), settings):
            return BLURRED
    except OpenSlideError:
        return UNREADABLE
    return KEPT


def _write(entry: Entry, survey: Survey) -> None:
    with entry.writing() as folder:
        (folder / SURVEY_FILE).write_bytes(save({"places": survey.places}, {"note": survey.note}))


def _read(entry: Entry) -> Survey:
    with safe_open(entry.path / SURVEY_FILE, "np") as file:
        return Survey(file.get_tensor("places"), file.metadata()["note"])
