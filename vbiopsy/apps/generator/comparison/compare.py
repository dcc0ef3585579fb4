"""`vbiopsy.compare_reconstructions`: which of the paper's four methods redraws your tiles best."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pydantic import ValidationError

from vbiopsy.apps.generator.comparison.measures import HeldOut, measure_methods
from vbiopsy.apps.generator.comparison.methods import Comparison, train_methods
from vbiopsy.apps.generator.comparison.report import comparison_sections, verdict
from vbiopsy.apps.generator.evaluation.quality.distances import LEAST_TILES
from vbiopsy.classifiers.settings import Cutting
from vbiopsy.classifiers.tiles import Tiles, read_batch
from vbiopsy.core.device import pick_device
from vbiopsy.core.errors import InputError
from vbiopsy.core.settings import explain
from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.extractors import Extractor, load_extractor
from vbiopsy.histology.tiles import write_tile
from vbiopsy.inputs.file_table import describe_files
from vbiopsy.inputs.labelled_tiles import read_grouped_tiles
from vbiopsy.inputs.tile_collection import find_images
from vbiopsy.report.page import render_page
from vbiopsy.report.tile_rows import named_rows
from vbiopsy.runs.config import ConfigSource, resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.old_config import write_config
from vbiopsy.stats.folds import held_one_in

HELD_OUT_ONE_IN = 5
TILES_SHOWN = 12
MOST_MEASURED_PIXELS = 2**27
MOST_HELD_OUT, MOST_SEARCHED = 2_000, 10_000


@dataclass(frozen=True)
class Compared:
    folder: Path
    table: pd.DataFrame
    """A row for each method and baseline, as in comparison.csv."""
    headline: str
    failures: tuple[str, ...] = ()


@command
def compare_reconstructions(
    tiles: str | Path,
    *,
    out: str | Path,
    space: FeatureSpace,
    labels: str | Path | None = None,
    group: str | None = None,
    mpp: float | None = None,
    referee: FeatureSpace | None = None,
    config: ConfigSource = None,
    seed: int | None = None,
    device: str | None = None,
    **training: Mapping[str, object] | str | Path,
) -> Compared:
    """Train the four methods on four fifths of the patients, and measure them on the rest. Repeat the call to resume.

    `tiles`, `labels`, `group` and `mpp` are read as by `train_classifier`. `training` takes the fields of `Comparison`.
    """
    resolved = resolve_config(config, seed=seed, device=device)
    try:
        settings = Comparison.model_validate(training)
        cutting = Cutting(tile_px=space.tile_px, tile_um=space.tile_um, mpp=mpp)
    except ValidationError as error:
        raise InputError(f"{explain(error)}; see docs/comparators.md") from error
    if space.stain != "none":
        raise InputError(f"the space has {space.stain} stain normalization, which encoders lack; give one without")
    found = find_images(tiles, out)
    read = read_grouped_tiles(found, describe_files(found, labels, group), cutting, resolved.histology, resolved.seed)
    if read.group_by is None or len(set(read.groups)) < 2:
        raise InputError(
            "two or more patients are needed, so that some can be held out; name their column with `group` or, "
            "if every file is another patient, give group='file'"
        )
    held = held_one_in(read.groups, HELD_OUT_ONE_IN, np.random.default_rng(resolved.seed))
    known, tested = read.rows(~held), read.rows(_sample(np.flatnonzero(held), MOST_HELD_OUT, space, resolved.seed))
    with ResultsFolder(out, "compare_reconstructions") as folder:
        folder.write_table("held_out.csv", pd.DataFrame({"group": np.unique(read.groups[held])}))
        write_config(folder, resolved, settings)
        table = run_comparison(
            known.tiles,
            HeldOut(np.asarray(tested.tiles), tested.groups),
            load_extractor(space, resolved.histology.extractor_weights),
            settings,
            folder,
            referee=load_extractor(referee) if referee else None,
            data_identity=[known.names, [place.file.stat().st_size for place in known.places], mpp],
            seed=resolved.seed,
            device=pick_device(resolved.device),
            notices=[*read.notes, *read.failures],
        )
    return Compared(folder.path, table, verdict(table), read.failures)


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
    write_tile(folder.claim("reconstructions.png"), sheet := named_rows(rows, TILES_SHOWN))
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
