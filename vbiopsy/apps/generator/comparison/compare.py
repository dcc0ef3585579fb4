"""`vbiopsy.compare_reconstructions`: which of the paper's four methods redraws your tiles best."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from vbiopsy.apps.generator.comparison.measures import HeldOut, measure_methods
from vbiopsy.apps.generator.comparison.methods import train_methods
from vbiopsy.apps.generator.comparison.options import CompareOptions
from vbiopsy.apps.generator.comparison.report import comparison_sections, verdict
from vbiopsy.apps.generator.comparison.settings import Comparison
from vbiopsy.apps.generator.evaluation.quality.distances import LEAST_TILES
from vbiopsy.classifiers.settings import Cutting
from vbiopsy.core.device import pick_device
from vbiopsy.core.errors import InputError
from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.extractors import Extractor, load_extractor
from vbiopsy.histology.tiles import write_tile
from vbiopsy.inputs.file_table import describe_files
from vbiopsy.inputs.labelled_tiles import read_grouped_tiles
from vbiopsy.inputs.tile_collection import find_images
from vbiopsy.learn.tile_sets import Tiles, read_batch
from vbiopsy.report.page import render_page
from vbiopsy.report.tile_rows import named_rows
from vbiopsy.runs.command import command
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.results import Result, Results
from vbiopsy.stats.folds import held_one_in

HELD_OUT_ONE_IN = 5
TILES_SHOWN = 12
MOST_MEASURED_PIXELS = 2**27
MOST_HELD_OUT = 2_000
MOST_SEARCHED = 10_000


@dataclass(frozen=True, eq=False)
class Compared(Result):
    table: pd.DataFrame
    """A row for each method and baseline, as in comparison.csv."""


@command
def compare_reconstructions(options: CompareOptions) -> Compared:
    space = options.space
    if space.stain != "none":
        raise InputError(f"the space has {space.stain} stain normalization, which encoders lack; give one without")
    found = find_images(options.tiles, options.out)
    files = describe_files(found, options.labels, options.group)
    cutting = Cutting(tile_px=space.tile_px, tile_um=space.tile_um, mpp=options.mpp)
    read = read_grouped_tiles(found, files, cutting, options.config.histology, options.seed)
    if read.group_by is None or len(set(read.groups)) < 2:
        raise InputError(
            "two or more patients are needed, so that some can be held out; name their column with `group` or, "
            "if every file is another patient, give group='file'"
        )
    held = held_one_in(read.groups, HELD_OUT_ONE_IN, np.random.default_rng(options.seed))
    known = read.rows(~held)
    tested = read.rows(_sample(np.flatnonzero(held), MOST_HELD_OUT, space, options.seed))
    with Results(options, has_statuses=False) as folder:
        folder.write_table("held_out.csv", pd.DataFrame({"group": np.unique(read.groups[held])}))
        folder.write_config()
        table = run_comparison(
            known.tiles,
            HeldOut(np.asarray(tested.tiles), tested.groups),
            load_extractor(space, options.config.histology.extractor_weights),
            options.comparison,
            folder,
            referee=load_extractor(options.referee) if options.referee else None,
            data_identity=[known.names, [place.file.stat().st_size for place in known.places], options.mpp],
            seed=options.seed,
            device=pick_device(options.device),
            notices=[*read.notes, *read.failures],
        )
    return Compared(folder.path, verdict(table), read.failures, table)


def run_comparison(
    training: Tiles,
    held_out: HeldOut,
    extractor: Extractor,
    settings: Comparison,
    folder: ResultsFolder,
    *,
    referee: Extractor | None,
    data_identity: object,
    seed: int,
    device: torch.device,
    notices: Sequence[str] = (),
) -> pd.DataFrame:
    """The comparison on a split of your own. It writes its tables and report to `folder`, and gives the main table."""
    if len(held_out.tiles) < LEAST_TILES:
        raise InputError(f"{len(held_out.tiles)} tiles are held out, and {LEAST_TILES} are needed; give more tiles")
    trained = train_methods(
        training, extractor, settings, folder, data_identity=data_identity, seed=seed, device=device
    )
    drawn = {name: method.redraw(held_out.tiles) for name, method in trained.items()}
    searched = read_batch(training, _sample(np.arange(len(training)), MOST_SEARCHED, extractor.space, seed))
    measured = measure_methods(drawn, held_out, searched, extractor, referee and referee.to(device), seed)
    folder.write_table("comparison.csv", measured.table)
    folder.write_table("by_cohort.csv", measured.by_cohort)
    rows = {"Real": held_out.tiles, **measured.drawn}
    sheet = named_rows(rows, TILES_SHOWN)
    write_tile(folder.claim("reconstructions.png"), sheet)
    effort = (
        f"HistoXGAN and the ordinary StyleGAN2 have the same size and settings, and each drew "
        f"{settings.generators.images:,} tiles in training. Each encoder then drew {settings.encoders.images:,} more. "
        f"All learned from the same {len(training):,} tiles of {extractor.space.tile_px} px, of which "
        f"{len(searched):,} give the baselines. The extractor is {extractor.space.extractor}."
        + (f" The referee, on which nothing was trained, is {referee.space.extractor}." if referee else "")
    )
    curves = {name: method.curve for name, method in trained.items()}
    sections = comparison_sections(measured.table, measured.by_cohort, sheet, curves, effort)
    folder.write_text("report.html", render_page("Four ways to redraw a tile", sections, notices))
    return measured.table


def _sample(rows: np.ndarray, most: int, space: FeatureSpace, seed: int) -> np.ndarray:
    """In random order, and few enough to stay in memory."""
    return np.random.default_rng(seed).permutation(rows)[: min(most, MOST_MEASURED_PIXELS // space.tile_px**2)]
