"""`vbiopsy train normalizer`: from two folders of unpaired tiles, a network that gives one the other's stain."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.normalizer.checks import Restained, color_gap, tissue_colors
from vbiopsy.apps.normalizer.options import TrainNormalizerOptions
from vbiopsy.apps.normalizer.report import normalizer_sections
from vbiopsy.apps.normalizer.training import fit_normalizer
from vbiopsy.core.device import pick_device
from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_folder
from vbiopsy.gan.normalizer.network import FOLDER, save_normalizer
from vbiopsy.inputs.tile_collection import TileCollection, find_images, read_tiles
from vbiopsy.learn.learner import Resume
from vbiopsy.report.left_out import remarks_section
from vbiopsy.runs.command import command
from vbiopsy.runs.results import Result, Results
from vbiopsy.runs.status import status_table
from vbiopsy.stats.folds import held_one_in

HELD_OUT_ONE_IN = 8
MOST_MEASURED_PIXELS = 2**23
LEAST_STRUCTURE = 0.9


@dataclass(frozen=True, eq=False)
class TrainedNormalizer(Result):
    normalizer: Path
    """What `load_normalizer` opens."""
    checks: pd.DataFrame
    """A row for the held-out tiles of each folder, as in checks.csv."""


@command
def train_normalizer(options: TrainNormalizerOptions) -> TrainedNormalizer:
    found = [find_images(path, options.out) for path in (options.source, options.target)]
    if {file.resolve() for file in found[0].files} == {file.resolve() for file in found[1].files}:
        raise InputError(f"{options.source} and {options.target} hold the same files; give one folder for each stain")
    rng = np.random.default_rng(options.seed)

    with Results(options, FOLDER, "checks.csv", has_statuses=False) as folder:
        stains = [read_tiles(each, options.cutting, options.config.histology, options.seed) for each in found]
        known, held = zip(*(_split(tiles, rng) for tiles in stains), strict=True)
        identity = [[each.tile_px, each.names, [place.file.stat().st_size for place in each.places]] for each in known]
        fitted = fit_normalizer(
            known[0].tiles,
            known[1].tiles,
            options.training,
            seed=options.seed,
            device=pick_device(options.device),
            resume=Resume(folder.private, "normalizer", identity),
        )
        with atomic_folder(folder.claim(FOLDER)) as temporary:
            save_normalizer(fitted.normalizer, temporary)

        of_source, of_target = (Restained.of(_sample(each, rng), fitted.normalizer) for each in held)
        wanted = tissue_colors(_sample(known[1], rng))
        checks = pd.DataFrame([_check("source", of_source, wanted), _check("target", of_target, wanted)])
        folder.write_table("checks.csv", checks)
        summary = (
            f"Trained on {len(known[0]):,} source and {len(known[1]):,} target tiles. On held-out source tiles the "
            f"color gap to the target went from {checks['gap_before'][0]:.1f} to {checks['gap_after'][0]:.1f}; "
            f"the target's own held-out tiles are at {checks['gap_before'][1]:.1f}."
        )
        sections = normalizer_sections(summary, checks, of_source, of_target, wanted, fitted.history)
        failures = stains[0].failures + stains[1].failures
        if failures:
            sections.append(remarks_section(status_table(stains[0].statuses + stains[1].statuses), [], "Left out"))
        warnings = _warnings(checks)
        folder.finish("Stain normalizer", sections, [*warnings, *stains[0].notes, *stains[1].notes])
    return TrainedNormalizer(folder.path, " ".join([summary, *warnings]), failures, folder.path / FOLDER, checks)


def _split(tiles: TileCollection, rng: np.random.Generator) -> tuple[TileCollection, TileCollection]:
    """The training and the held-out tiles: by file, unless there is only one."""
    first = tiles.places[0].file
    if len(tiles) < 2:
        raise InputError(f"{first} is the only tile of its stain; give more, or its --mpp to have it cut into tiles")
    units = [place.source for place in tiles.places]
    units = units if len(set(units)) > 1 else tiles.names
    held = held_one_in(np.array(units), HELD_OUT_ONE_IN, rng)
    return tiles.rows(~held), tiles.rows(held)


def _sample(tiles: TileCollection, rng: np.random.Generator) -> np.ndarray:
    return np.asarray(tiles.tiles.rows(rng.permutation(len(tiles))[: MOST_MEASURED_PIXELS // tiles.tile_px**2]))


def _check(name: str, tiles: Restained, wanted: np.ndarray) -> dict[str, object]:
    return {
        "folder": name,
        "tiles": len(tiles.before),
        "gap_before": color_gap(tiles.colors_before, wanted),
        "gap_after": color_gap(tiles.colors_after, wanted),
        "change": tiles.change,
        "structure": tiles.structure,
    }


def _warnings(checks: pd.DataFrame) -> list[str]:
    warnings = []
    if checks["gap_after"][0] >= checks["gap_before"][0]:
        warnings.append("The colors came no nearer: the stains may be alike already, or more --steps are needed.")
    if checks["structure"].min() < LEAST_STRUCTURE:
        warnings.append(
            "The normalizer changes more than colors: check that both folders show the same kind of tissue."
        )
    return warnings
