"""The demo's cost, and its encoder against a constant: as it is, with patients shuffled, and with real tiles.

python benchmarks/demo.py --data DIR --out DIR
"""

import argparse
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import vbiopsy
from vbiopsy.histology.tiles import read_tile, write_tile
from vbiopsy.simulate.cohort import TileLibrary
from vbiopsy.workflows.folder import ResultsFolder
from vbiopsy.workflows.run.demo import N_PATIENTS, TILES_PER_PATIENT
from vbiopsy.workflows.run.simulated_cohort import write_simulated_cohort

REAL_TILES = 600


def time_demo(out: Path) -> None:
    began, peak = time.perf_counter(), 0
    process = psutil.Popen([Path(sys.executable).with_name("vbiopsy"), "demo", "--out", out], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(part.memory_info().rss for part in [process, *process.children(recursive=True)]))
        time.sleep(0.2)
    print(f"demo: exit {process.returncode}, {time.perf_counter() - began:.0f} s, {peak / 1e9:.1f} GB in all processes")


def cohort_with_real_tiles(data: Path, out: Path) -> Path:
    """Simulated MRI paired to real patches from a set that no shipped weight has seen."""
    files = sorted((data / "tiles-breast-amibr").glob("*/*.jpg"))
    tiles = np.stack([read_tile(files[row]) for row in np.random.default_rng(0).permutation(len(files))[:REAL_TILES]])
    library = TileLibrary(vbiopsy.load_pack("starter").embed(tiles))

    def write_tiles(place: Path, traits: np.ndarray, rng: np.random.Generator) -> Path:
        for row in library.pick(traits, TILES_PER_PATIENT, rng):
            write_tile(place / "tiles" / f"{row}.png", tiles[row], synthetic=False)
        return place / "tiles"

    with ResultsFolder(out, "simulate", report="cohort.csv") as folder:
        return write_simulated_cohort(folder, N_PATIENTS, write_tiles, seed=1)


def compare(label: str, cohort: Path, out: Path) -> None:
    """The shuffled cohort goes into a copy of the results, whose radiomics it can reuse."""
    show(label, vbiopsy.run(cohort, out=out / "results", pack="starter", extrapolate=True).summary)
    table = pd.read_csv(cohort, dtype=str)
    paired = table["histology"].notna()
    table.loc[paired, "histology"] = np.random.default_rng(0).permutation(table.loc[paired, "histology"])
    table.to_csv(cohort.with_name("shuffled.csv"), index=False)
    shutil.copytree(out / "results", out / "shuffled")
    show(
        f"{label}, shuffled",
        vbiopsy.run(cohort.with_name("shuffled.csv"), out=out / "shuffled", pack="starter", extrapolate=True).summary,
    )


def show(label: str, summary: dict) -> None:
    ratio = summary["l1"]["encoder"] / summary["l1"]["constant"]
    print(f"{label}: L1 / constant {ratio:.3f}, significant scores {summary['n_significant']}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    arguments = parser.parse_args()
    drawn, real = arguments.out.resolve() / "drawn", arguments.out.resolve() / "real"
    time_demo(drawn)
    compare("drawn tiles", drawn / "cohort/cohort.csv", drawn)
    compare("real tiles", cohort_with_real_tiles(arguments.data, real / "cohort"), real)
