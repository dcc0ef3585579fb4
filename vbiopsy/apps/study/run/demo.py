"""`vbiopsy demo`: simulate a cohort, then hand it to `run` like any other."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.study.run.run import RunResult, run
from vbiopsy.core.files import file_digest
from vbiopsy.histology.examples import EXAMPLES, corner_tiles
from vbiopsy.histology.tiles import read_tile, write_tile
from vbiopsy.packs.manifest import BUNDLED_PACK
from vbiopsy.runs.config import ConfigSource, resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.resume import code_digest, reuse_or_make

N_PATIENTS = 60
TILE_PX = 128


def demo(
    *,
    out: str | Path,
    config: ConfigSource = None,
    seed: int | None = None,
    device: str | None = None,
    workers: int | None = None,
) -> RunResult:
    """Write a cohort to `out`/cohort, and its study with the pancancer pack to `out`/results.

    The MRI and the outcomes are simulated. The tiles are of real TCGA breast cancers, which the MRI is made to follow.
    """
    settings = resolve_config(config, seed=seed, device=device, workers=workers, pack=BUNDLED_PACK)
    with ResultsFolder(Path(out, "cohort"), "demo", report="cohort.csv") as folder:
        depends_on = [
            settings.seed,
            [file_digest(file) for file in sorted(EXAMPLES.iterdir())],
            code_digest("simulate"),
        ]
        reuse_or_make(folder, "simulation", depends_on, partial(_simulate, folder, settings.seed), type(None))
    # About one patient in a hundred is flagged by chance. Here they keep the flag and get a tile all the same.
    return run(folder.path / "cohort.csv", out=Path(out, "results"), config=settings, extrapolate=True)


def _simulate(folder: ResultsFolder, seed: int) -> None:
    from vbiopsy.apps.study.run.simulated_cohort import write_simulated_cohort
    from vbiopsy.simulate.cohort import TRAITS, TRAITS_FILE

    real = pd.read_csv(EXAMPLES / TRAITS_FILE)
    files = iter(real["file"])

    def copy_tiles(place: Path, traits: np.ndarray, rng: np.random.Generator) -> Path:
        file = EXAMPLES / next(files)
        patient = file.stem.split("-", 1)[1]
        for number, tile in enumerate(corner_tiles(read_tile(file), TILE_PX), start=1):
            write_tile(place / "tiles" / f"{patient}_tile{number}.png", tile, synthetic=False)
        return place / "tiles"

    write_simulated_cohort(folder, N_PATIENTS, copy_tiles, seed, real_traits=real[list(TRAITS)].to_numpy())
