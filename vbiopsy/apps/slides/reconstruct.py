"""`vbiopsy reconstruct`: tiles drawn from feature vectors, beside the real ones where there are any."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from vbiopsy.apps.slides.options import ReconstructOptions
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
from vbiopsy.runs.pack_choice import with_pack
from vbiopsy.runs.results import Result, Results
from vbiopsy.runs.status import status_table

_TILES_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class ReconstructResult(Result):
    tiles: pd.DataFrame
    """`name, file, feature_l1`; the last is missing where there is no real tile."""


@dataclass(frozen=True)
class _Job:
    name: str
    file: str
    features: np.ndarray
    specimen: Specimen
    row: int | None
    """None for the mean of a slide or bag."""


@command
def reconstruct(options: ReconstructOptions) -> ReconstructResult:
    options, pack = with_pack(options)
    settings = options.config.histology
    specimens = Specimens(options.input, pack, settings, out=options.out, roi=options.roi, mpp=options.mpp)
    rows = []
    measured = []
    cards: list[Card] = []
    with Results(options, "tiles", "reconstruction.csv") as folder:
        specimens.write_choices_to(folder)
        jobs = iter(track(_jobs(specimens, options.max_tiles), "Drawing tiles"))
        batch = list(islice(jobs, _TILES_AT_ONCE + 1))  # bad input is refused before earlier results are touched
        with atomic_folder(folder.claim("tiles")) as tiles:
            while batch:
                for job, tile, error in zip(batch, *_draw(batch, pack), strict=True):
                    write_tile(tiles / job.file, tile)
                    rows.append((job.name, f"tiles/{job.file}", error))
                    if not np.isnan(error):
                        measured.append(job.features)
                    if len(cards) < MOST_CARDS:
                        cards.append(redrawn_card(job.name, _real_tile(job), tile, error))
                batch = list(islice(jobs, _TILES_AT_ONCE))
        table = pd.DataFrame(rows, columns=["name", "file", "feature_l1"])
        folder.write_table("reconstruction.csv", table)
        summary = RedrawnError.of(table["feature_l1"].dropna().to_numpy(), np.array(measured)) if measured else None
        sections = [
            redrawn_section(cards, len(table), summary),
            *tumor_sections(specimens.choices, folder.path),
            input_section(pack, status_table(specimens.statuses), specimens.notes),
        ]
        folder.finish("Redrawn tiles", sections, pack_notices(pack.manifest), specimens.statuses)
    headline = f"Drew {counted(len(table), 'synthetic tile')} with {pack.name}. {summary or ''}"
    return ReconstructResult(folder.path, headline.strip(), specimens.failures, table)


def _jobs(specimens: Specimens, max_tiles: int) -> Iterator[_Job]:
    slide_stems = file_stems(specimens.found.names) if specimens.pooled else {}
    for specimen in specimens:
        count = len(specimen.features)
        if not specimens.pooled:
            stems = file_stems(specimen.row_names)
            if len(stems) < count:
                raise InputError(f"two tiles of {specimen.name} would have one name; rename the images")
            for row, name in enumerate(specimen.row_names):
                yield _Job(name, f"{stems[name]}.png", specimen.features[row], specimen, row)
            continue
        stem = slide_stems[specimen.name]
        yield _Job(f"{specimen.name}_mean", f"{stem}_mean.png", specimen.features.mean(axis=0), specimen, None)
        if count > max_tiles:
            specimens.notes.append(f"{max_tiles} of the {count} tiles of {specimen.name} were drawn (--max-tiles).")
        for row in np.linspace(0, count - 1, min(count, max_tiles)).round().astype(int).tolist():
            yield _Job(specimen.row_names[row], f"{stem}_{row + 1}.png", specimen.features[row].copy(), specimen, row)


def _draw(batch: list[_Job], pack: Pack) -> tuple[np.ndarray, np.ndarray]:
    """The tiles, and the feature L1 of those that have a real one. Tables and bags thus need no extractor."""
    features = np.stack([job.features for job in batch])
    tiles = pack.reconstruct(features)
    errors = np.full(len(batch), np.nan)
    real = [index for index, job in enumerate(batch) if job.specimen.tile and job.row is not None]
    if real:
        errors[real] = np.abs(pack.extractor.embed(tiles[real], normalize=False) - features[real]).mean(axis=1)
    return tiles, errors


def _real_tile(job: _Job) -> Pixels | None:
    try:
        return job.specimen.tile(job.row) if job.specimen.tile and job.row is not None else None
    except UnusableSlide:  # damage outside the extractor's window costs only the picture
        return None
