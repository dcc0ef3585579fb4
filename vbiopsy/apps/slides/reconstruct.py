"""`vbiopsy reconstruct`: tiles drawn from feature vectors, beside the real ones where there are any."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.slides.options import ReconstructOptions
from vbiopsy.apps.slides.resuming import SlideRecord, each_slide, forget_slides
from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_folder, file_stems
from vbiopsy.core.progress import track
from vbiopsy.histology.slide import UnusableSlide
from vbiopsy.histology.tiles import Pixels, write_tile
from vbiopsy.inputs.specimens import Specimen, Specimens
from vbiopsy.packs.pack import Pack
from vbiopsy.report.packs import input_section, pack_notices
from vbiopsy.report.page import Card
from vbiopsy.report.redrawn import MOST_CARDS, RedrawnError, redrawn_card, redrawn_section
from vbiopsy.report.tumor import tumor_sections
from vbiopsy.report.words import counted
from vbiopsy.runs.command import command
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.pack_choice import with_pack
from vbiopsy.runs.results import Result, Results
from vbiopsy.runs.status import status_table

_TILES_AT_ONCE = 16
_MEASURED_FILE = "measured.npy"


@dataclass(frozen=True, eq=False)
class ReconstructResult(Result):
    tiles: pd.DataFrame
    """`name, file, feature_l1`; the last is missing where there is no real tile."""


@dataclass(frozen=True)
class _Job:
    name: str
    file: str
    features: np.ndarray
    row: int | None
    """None for the mean of a slide or bag."""


class _Drawn(SlideRecord):
    rows: list[tuple[str, str, float]]
    """As in reconstruction.csv."""
    cards: list[Card]
    n_tiles: int
    """Of the specimen, drawn or not."""


@command
def reconstruct(options: ReconstructOptions) -> ReconstructResult:
    options, pack = with_pack(options)
    settings = options.config.histology
    specimens = Specimens(options.input, pack, settings, out=options.out, roi=options.roi, mpp=options.mpp)
    with Results(options, "tiles", "reconstruction.csv") as folder:
        specimens.write_choices_to(folder)
        drawn, measured = (
            _draw_slides(specimens, folder, options) if specimens.pooled else _draw_rows(specimens, folder)
        )
        table = pd.DataFrame([row for each in drawn for row in each.rows], columns=["name", "file", "feature_l1"])
        folder.write_table("reconstruction.csv", table)
        summary = RedrawnError.of(table["feature_l1"].dropna().to_numpy(), measured) if len(measured) else None
        cards = [card for each in drawn for card in each.cards]
        sections = [
            redrawn_section(cards, len(table), summary),
            *tumor_sections(specimens.choices, folder.path),
            input_section(pack, status_table(specimens.statuses), specimens.notes),
        ]
        folder.finish("Redrawn tiles", sections, pack_notices(pack.manifest), specimens.statuses)
        forget_slides(folder)  # Their tiles would be on the disk twice.
    headline = f"Drew {counted(len(table), 'synthetic tile')} with {pack.name}. {summary or ''}"
    return ReconstructResult(folder.path, headline.strip(), specimens.failures, table)


def _draw_rows(specimens: Specimens, folder: ResultsFolder) -> tuple[list[_Drawn], np.ndarray]:
    """Every row of a table or tile of a folder. Also gives the features of those that have a real tile."""
    (specimen,) = specimens  # bad input is refused before earlier results are touched
    stems = file_stems(specimen.row_names)
    if len(stems) < len(specimen.features):
        raise InputError(f"two tiles of {specimen.name} would have one name; rename the images")
    jobs = [
        _Job(name, f"{stems[name]}.png", specimen.features[row], row) for row, name in enumerate(specimen.row_names)
    ]
    with atomic_folder(folder.claim("tiles")) as tiles:
        drawn, measured = _write_tiles(jobs, specimen, specimens.pack, tiles, MOST_CARDS)
    return [drawn], measured


def _draw_slides(
    specimens: Specimens, folder: ResultsFolder, options: ReconstructOptions
) -> tuple[list[_Drawn], np.ndarray]:
    """As `_draw_rows`. Each slide's tiles wait in the cache until all are drawn, since `tiles` is written whole."""
    stems = file_stems(specimens.found.names)
    max_tiles = options.max_tiles
    most_cards = MOST_CARDS

    def draw_one(specimen: Specimen, place: Path) -> _Drawn:
        jobs = _slide_jobs(specimen, stems[specimen.name], max_tiles)
        drawn, measured = _write_tiles(jobs, specimen, specimens.pack, place / "tiles", most_cards)
        np.save(place / _MEASURED_FILE, measured)
        return drawn

    def depends_on(name: str) -> object:
        return stems[name], max_tiles, min(most_cards, max_tiles + 1)

    slides = []
    for slide in each_slide(specimens, folder, options.config, draw_one, _Drawn, depends_on):
        slides.append(slide)
        most_cards -= len(slide.record.cards)
        count = slide.record.n_tiles
        if count > max_tiles:
            specimens.notes.append(f"{max_tiles} of the {count} tiles of {slide.name} were drawn (--max-tiles).")
    with atomic_folder(folder.claim("tiles")) as tiles:
        for slide in slides:
            shutil.copytree(slide.folder / "tiles", tiles, dirs_exist_ok=True)
    measured = np.concatenate([np.load(slide.folder / _MEASURED_FILE) for slide in slides])
    return [slide.record for slide in slides], measured


def _slide_jobs(specimen: Specimen, stem: str, max_tiles: int) -> list[_Job]:
    count = len(specimen.features)
    rows = np.linspace(0, count - 1, min(count, max_tiles)).round().astype(int).tolist()
    return [
        _Job(f"{specimen.name}_mean", f"{stem}_mean.png", specimen.features.mean(axis=0), None),
        *(_Job(specimen.row_names[row], f"{stem}_{row + 1}.png", specimen.features[row], row) for row in rows),
    ]


def _write_tiles(
    jobs: Sequence[_Job], specimen: Specimen, pack: Pack, tiles: Path, most_cards: int
) -> tuple[_Drawn, np.ndarray]:
    rows = []
    measured = []
    cards: list[Card] = []
    waiting = iter(track(jobs, "Drawing tiles"))
    for batch in iter(lambda: list(islice(waiting, _TILES_AT_ONCE)), []):
        for job, tile, error in zip(batch, *_draw(batch, specimen, pack), strict=True):
            write_tile(tiles / job.file, tile)
            rows.append((job.name, f"tiles/{job.file}", error))
            if not np.isnan(error):
                measured.append(job.features)
            if len(cards) < most_cards:
                cards.append(redrawn_card(job.name, _real_tile(job, specimen), tile, error))
    drawn = _Drawn(rows=rows, cards=cards, n_tiles=len(specimen.features))
    return drawn, np.array(measured, np.float32).reshape(-1, pack.space.feature_dim)


def _draw(batch: Sequence[_Job], specimen: Specimen, pack: Pack) -> tuple[np.ndarray, np.ndarray]:
    """The tiles, and the feature L1 of those that have a real one. Tables and bags thus need no extractor."""
    features = np.stack([job.features for job in batch])
    tiles = pack.reconstruct(features, together=True)
    errors = np.full(len(batch), np.nan)
    real = [index for index, job in enumerate(batch) if specimen.tile and job.row is not None]
    if real:
        errors[real] = np.abs(pack.extractor.embed(tiles[real], normalize=False) - features[real]).mean(axis=1)
    return tiles, errors


def _real_tile(job: _Job, specimen: Specimen) -> Pixels | None:
    try:
        return specimen.tile(job.row) if specimen.tile and job.row is not None else None
    except UnusableSlide:  # damage outside the extractor's window costs only the picture
        return None
