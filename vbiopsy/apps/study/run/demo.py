"""`vbiopsy demo`: simulate a cohort, then hand it to `run` like any other."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.study.options import DemoOptions
from vbiopsy.apps.study.run.run import RunResult, run
from vbiopsy.core.files import file_digest
from vbiopsy.histology.examples import EXAMPLES, corner_tiles
from vbiopsy.histology.tiles import read_tile, write_tile
from vbiopsy.packs.manifest import BUNDLED_PACK
from vbiopsy.runs.command import command
from vbiopsy.runs.config import resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.resume import code_digest, reuse_or_make

N_PATIENTS = 60
TILE_PX = 128
_SIMULATION_CODE = ("apps/study/run", "core", "histology", "inputs", "mri", "runs", "simulate")


@command
def demo(options: DemoOptions) -> RunResult:
    with ResultsFolder(options.out / "cohort", options.COMMAND, report="cohort.csv") as folder:
        examples = [file_digest(file) for file in sorted(EXAMPLES.iterdir())]
        depends_on = [options.seed, examples, code_digest(*_SIMULATION_CODE)]
        reuse_or_make(folder, "simulation", depends_on, partial(_simulate, folder, options.seed), type(None))
    cohort = folder.path / "cohort.csv"
    # About one patient in a hundred is flagged by chance. Here they keep the flag and get a tile all the same.
    return run(
        cohort,
        out=options.out / "results",
        pack=BUNDLED_PACK,
        config=resolve_config(options.config, {"survival.time_unit": "months"}),
        extrapolate=True,
        accept_doubtful=options.accept_doubtful,
    )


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
