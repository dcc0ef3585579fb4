"""`vbiopsy cores`: images of tissue cores become patches of one color, with a table that training can read."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.classifiers.options import CoresOptions
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.files import atomic_folder, file_stems
from vbiopsy.core.progress import track
from vbiopsy.core.tables import column_key, write_table
from vbiopsy.histology.cores import HISTOGRAM_BINS, color_histograms, match_histograms, patch_corners, tissue_mask
from vbiopsy.histology.tiles import is_synthetic, read_tile, write_tile
from vbiopsy.inputs.file_table import USUAL_TABLE, FileTable, describe_files
from vbiopsy.inputs.tile_collection import find_images
from vbiopsy.report.left_out import left_out_section
from vbiopsy.report.page import Card, Cards, Picture, Section, Text
from vbiopsy.runs.command import command
from vbiopsy.runs.results import Result, Results
from vbiopsy.runs.status import Status, failures_among, status_table

PATCHES = "patches"
MOST_CARDS = 200
_PICTURE_PX = 256
_NOT_TISSUE_RGB = (0, 158, 115)


@dataclass(frozen=True, eq=False)
class CoresResult(Result):
    patches: Path
    """The folder to train on, which holds labels.csv."""
    sections: tuple[Section, ...]


@command
def prepare_cores(options: CoresOptions) -> CoresResult:
    found = find_images(options.cores, options.out)
    if found.kind != "tile":
        raise InputError(
            f"{options.cores} holds slides; export each core as an image, or train on the slides themselves"
        )
    files = describe_files(found, options.labels, options.group)
    reference = options.reference
    colors = _reference_colors(reference) if reference else None
    paths = dict(zip(found.names, found.files, strict=True))
    stems = file_stems(files.rows.index)
    statuses = []
    cards: list[Card] = []
    patches = []
    with Results(options) as folder:
        with atomic_folder(folder.claim(PATCHES)) as temporary:
            for name in track(list(files.rows.index), "Cutting cores"):
                try:
                    written, card = _cut(name, paths[name], colors, options, temporary / stems[name])
                except InputError as error:
                    statuses.append(Status(name, "failed", "histology", str(error)))
                    continue
                statuses.append(Status(name, message=card.lines[0]))
                patches += [(f"{stems[name]}/{file}", name) for file in written]
                if len(cards) < MOST_CARDS:
                    cards.append(card)
            if not patches:
                reasons = some_of((each.message for each in statuses), 2)
                raise InputError(f"no core in {options.cores} gives a patch: {reasons}")
            write_table(_patch_table(pd.DataFrame(patches, columns=["file", "core"]), files), temporary / USUAL_TABLE)
        matched = f" Colors were matched to those of {reference.name} in {HISTOGRAM_BINS} bins." if reference else ""
        about = (
            f"Tissue was found by a mixture of two Gaussians, and the rest is shown in green.{matched} Patches are "
            f"{options.tile_px} px, overlap by {options.overlap:.0%} and hold at least {options.min_tissue:.0%} "
            "tissue."
        )
        blocks = Text(" ".join([about, *files.notes])), Cards(cards, picture_px=140, shown=6)
        sections = (Section("Cores", blocks), *left_out_section(status_table(statuses)))
        folder.finish("Cores", sections, statuses=statuses)
    failures = failures_among(statuses)
    headline = f"Cut {len(patches):,} patches from {len(statuses) - len(failures)} cores into {folder.path / PATCHES}."
    return CoresResult(folder.path, headline, failures, folder.path / PATCHES, sections)


def _reference_colors(path: Path) -> np.ndarray:
    core = read_tile(path)
    try:
        return color_histograms(core, tissue_mask(core))
    except InputError as error:
        raise InputError(f"the reference {path}: {error}") from error


def _cut(
    name: str, path: Path, colors: np.ndarray | None, options: CoresOptions, folder: Path
) -> tuple[list[str], Card]:
    core = read_tile(path)
    side = options.tile_px
    tissue = tissue_mask(core)
    corners = patch_corners(tissue, side, options.overlap, options.min_tissue)
    if not corners:
        raise InputError(
            f"no patch of {side} px is {options.min_tissue:.0%} tissue (the image is {core.shape[1]}×{core.shape[0]} "
            f"px and {tissue.mean():.0%} tissue); look at it, or lower --tile-px or --min-tissue"
        )
    matched = core if colors is None else match_histograms(core, tissue, colors)
    files = [f"{folder.name}_{left}_{top}.png" for left, top in corners]
    patches = (matched[top : top + side, left : left + side] for left, top in corners)
    with ThreadPoolExecutor() as threads:  # compressing is most of the work
        list(threads.map(partial(write_tile, synthetic=is_synthetic(path)), map(folder.joinpath, files), patches))
    every = slice(None, None, max(1, max(tissue.shape) // (2 * _PICTURE_PX)))
    small = core[every, every]
    views = {
        "as given": small,
        "tissue": np.where(tissue[every, every, None], small, np.array(_NOT_TISSUE_RGB, np.uint8)),
    }
    views |= {} if colors is None else {"matched": matched[every, every]}
    pictures = [Picture.of(pixels, label, _PICTURE_PX) for label, pixels in views.items()]
    return files, Card(name, pictures, [f"{tissue.mean():.0%} tissue, {len(files)} patches"])


def _patch_table(patches: pd.DataFrame, files: FileTable) -> pd.DataFrame:
    """Each patch has its core's row. The patient is named only if known, so that training asks for it otherwise."""
    rows = files.rows.dropna(axis=1, how="all")
    own = {"file", "core", "filename", "path", "filepath", "image", "name", *(["patient"] if files.group_by else [])}
    rows = rows.drop(columns=[name for name in rows if column_key(name) in own])
    if files.group_by:
        rows.insert(0, "patient", files.groups)
    return patches.join(rows, on="core")
