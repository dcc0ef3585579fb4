"""`vbiopsy reconstruct`: tiles drawn from feature vectors, beside the real ones where there are any."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_folder, file_stems
from vbiopsy.core.progress import track
from vbiopsy.histology.slide import UnusableSlide
from vbiopsy.histology.tiles import Pixels, write_tile
from vbiopsy.inputs.specimens import Specimen, Specimens
from vbiopsy.packs.pack import Pack
from vbiopsy.report.packs import input_section, pack_notices
from vbiopsy.report.page import Card, render_page
from vbiopsy.report.redrawn import MOST_CARDS, RedrawnError, redrawn_card, redrawn_section
from vbiopsy.runs.config import ConfigSource, resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.old_config import write_config
from vbiopsy.runs.pack_choice import open_pack
from vbiopsy.runs.status import status_table, write_status

_TILES_AT_ONCE = 16


@dataclass(frozen=True)
class ReconstructResult:
    folder: Path
    tiles: pd.DataFrame
    """`name, file, feature_l1`; the last is missing where there is no real tile."""
    headline: str
    failures: tuple[str, ...]


@dataclass(frozen=True)
class _Job:
    name: str
    file: str
    features: np.ndarray
    specimen: Specimen
    row: int | None
    """None for the mean of a slide or bag."""


@command
def reconstruct(
    input: Path | str,
    *,
    out: Path | str,
    pack: Path | str | None = None,
    roi: Path | str | None = None,
    mpp: float | None = None,
    max_tiles: int = 100,
    config: ConfigSource = None,
    device: str | None = None,
) -> ReconstructResult:
    """Draw every row of a table and every tile of a folder; of a slide or bag, its mean and up to `max_tiles` tiles."""
    config = resolve_config(config, pack=pack, device=device)
    if max_tiles < 0:
        raise InputError(f"max_tiles is {max_tiles}; give 0 or more")
    config, opened = open_pack(config, out)
    specimens = Specimens(input, opened, config.histology, out=out, roi=roi, mpp=mpp)
    rows, measured = [], []
    cards: list[Card] = []
    with ResultsFolder(out, "reconstruct") as folder:
        for name in ("tiles", "reconstruction.csv", "status.csv", "config.yaml"):
            folder.check(name)
        jobs = iter(track(_jobs(specimens, max_tiles), "Drawing tiles"))
        first = list(islice(jobs, 1))  # bad input is refused before earlier results are touched
        with atomic_folder(folder.claim("tiles")) as tiles:
            while batch := first + list(islice(jobs, _TILES_AT_ONCE)):
                first = []
                for job, tile, error in zip(batch, *_draw(batch, opened), strict=True):
                    write_tile(tiles / job.file, tile)
                    rows.append((job.name, f"tiles/{job.file}", error))
                    if not np.isnan(error):
                        measured.append(job.features)
                    if len(cards) < MOST_CARDS:
                        cards.append(redrawn_card(job.name, _real_tile(job), tile, error))
        table = pd.DataFrame(rows, columns=["name", "file", "feature_l1"])
        folder.write_table("reconstruction.csv", table)
        write_status(folder, specimens.statuses)
        write_config(folder, config)
        summary = RedrawnError.of(table["feature_l1"].dropna().to_numpy(), np.array(measured)) if measured else None
        sections = [
            redrawn_section(cards, len(table), summary),
            input_section(opened, status_table(specimens.statuses), specimens.notes),
        ]
        folder.write_text("report.html", render_page("Redrawn tiles", sections, pack_notices(opened.manifest)))
    headline = f"Drew {len(table)} synthetic tile{'s' * (len(table) != 1)} with {opened.name}. {summary or ''}"
    return ReconstructResult(folder.path, table, headline.strip(), specimens.failures)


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
    tiles, errors = pack.reconstruct(features), np.full(len(batch), np.nan)
    if real := [index for index, job in enumerate(batch) if job.specimen.tile and job.row is not None]:
        errors[real] = np.abs(pack.extractor.embed(tiles[real], normalize=False) - features[real]).mean(axis=1)
    return tiles, errors


def _real_tile(job: _Job) -> Pixels | None:
    try:
        return job.specimen.tile(job.row) if job.specimen.tile and job.row is not None else None
    except UnusableSlide:  # damage outside the extractor's window costs only the picture
        return None
