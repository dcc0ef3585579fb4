"""`vbiopsy demo`: simulate a cohort, then hand it to `run` like any other."""

from functools import partial
from pathlib import Path

import numpy as np

from vbiopsy.packs.digest import pack_digest
from vbiopsy.workflows.config import Config, ConfigSource, resolve_config
from vbiopsy.workflows.folder import ResultsFolder
from vbiopsy.workflows.resume import code_digest, reuse_or_make
from vbiopsy.workflows.run.run import RunResult, run

N_PATIENTS = 60
TILES_PER_PATIENT = 16


def demo(
    *,
    out: str | Path,
    config: ConfigSource = None,
    seed: int | None = None,
    device: str | None = None,
    workers: int | None = None,
) -> RunResult:
    """Write a simulated cohort to `out`/cohort, and its study with the starter pack to `out`/results."""
    settings = resolve_config(config, seed=seed, device=device, workers=workers, pack="starter")
    with ResultsFolder(Path(out, "cohort"), "demo", report="cohort.csv") as folder:
        depends_on = [settings.seed, pack_digest("starter"), code_digest("simulate")]
        reuse_or_make(folder, "simulation", depends_on, partial(_simulate, folder, settings), type(None))
    # About one patient in a hundred is flagged by chance. Here they keep the flag and get a tile all the same.
    return run(folder.path / "cohort.csv", out=Path(out, "results"), config=settings, extrapolate=True)


def _simulate(folder: ResultsFolder, config: Config) -> None:
    from vbiopsy.histology.tiles import write_tile
    from vbiopsy.packs.pack import load_pack
    from vbiopsy.simulate.cohort import TileLibrary
    from vbiopsy.workflows.run.simulated_cohort import write_simulated_cohort

    pack, library = load_pack("starter", config.device), TileLibrary.bundled()

    def draw_tiles(place: Path, traits: np.ndarray, rng: np.random.Generator) -> Path:
        features = library.features[library.pick(traits, TILES_PER_PATIENT, rng)]
        for number, tile in enumerate(pack.reconstruct(features)):
            write_tile(place / "tiles" / f"{number:02}.png", tile, synthetic=True)
        return place / "tiles"

    write_simulated_cohort(folder, N_PATIENTS, draw_tiles, config.seed)
