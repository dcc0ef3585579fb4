"""Whole cohorts, unattended: cost against size, broken patients, repeats, kills and a lost Dask worker.

python benchmarks/cohorts.py scale|kills --out DIR
"""

import argparse
import random
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import SimpleITK as sitk

from vbiopsy.apps.study.run.simulated_cohort import write_simulated_cohort
from vbiopsy.histology.examples import example_windows
from vbiopsy.histology.tiles import write_tile
from vbiopsy.packs.pack import load_pack
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.simulate.cohort import places_of

VBIOPSY = Path(sys.executable).with_name("vbiopsy")
BROKEN_EVERY = 20
PAIRED_EVERY = 3
KILLS = 20
NEAREST_SHARE = 0.1
SHORT_STUDY = "validation: {folds: 2, extra_tiles: 0}\nencoder: {generator_epochs: 1}\n"


@dataclass(frozen=True)
class Cost:
    seconds: float
    worker_mb: float
    main_mb: float


def simulate(path: Path, n_patients: int) -> pd.DataFrame:
    """Small studies that each have a mask or a segmentable tumor, and two tiles drawn by the starter."""
    pack = load_pack("starter")
    features = pack.embed(np.concatenate(example_windows(pack.space, 52)))
    tiles = pack.reconstruct(features)
    places = places_of(features)

    def write_tiles(place: Path, traits: np.ndarray, rng: np.random.Generator) -> Path:
        by_distance = np.argsort(np.linalg.norm(places - traits, axis=1))
        for row in rng.choice(by_distance[: round(NEAREST_SHARE * len(places))], 2, replace=False):
            write_tile(place / "tiles" / f"{row}.png", tiles[row])
        return place / "tiles"

    with ResultsFolder(path, "simulate", report="cohort.csv") as folder:
        return pd.read_csv(write_simulated_cohort(folder, n_patients, write_tiles, seed=0, tiny=True), dtype=str)


def break_some(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    whole = (path / table["pre"][0]).read_bytes()
    (path / "cut.nii.gz").write_bytes(whole[: len(whole) // 2])
    (path / "text.nii.gz").write_text("not an image")
    (path / "tile.png").write_bytes(b"\x89PNG")
    mask = sitk.ReadImage(path / table["mask"][0])
    sitk.WriteImage(mask * 0, path / "empty.nii.gz")
    mask.SetOrigin((900, 900, 900))
    sitk.WriteImage(mask, path / "outside.nii.gz")
    faults = [
        ("pre", "cut.nii.gz"), ("post1", "nowhere.nii.gz"), ("post1", "text.nii.gz"), ("mask", "empty.nii.gz"),
        ("mask", "outside.nii.gz"), ("histology", "tile.png"), ("histology", "nowhere"), ("pre", ""),
    ]  # fmt: skip
    table = table.assign(broken=False)
    for number, row in enumerate(range(BROKEN_EVERY - 1, len(table), BROKEN_EVERY)):
        column, cell = faults[number % len(faults)]
        table.loc[row, [column, "broken"]] = cell, True
    return table


def start(cohort: Path, out: Path, *options: object) -> subprocess.Popen[bytes]:
    command = [VBIOPSY, "run", cohort, "--out", out, "--pack", "starter", *options]
    return subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def measure(cohort: Path, out: Path, *options: object) -> Cost:
    began, process = time.perf_counter(), start(cohort, out, *options)
    worker = main = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            parent = psutil.Process(process.pid)
            main = max(main, parent.memory_info().rss)
            worker = max([worker, *(child.memory_info().rss for child in parent.children())])
        time.sleep(0.1)
    return Cost(time.perf_counter() - began, worker / 1e6, main / 1e6)


def scale(out: Path) -> None:
    table = simulate(out / "cohort", 1000)
    table.loc[table.index % PAIRED_EVERY > 0, "histology"] = None
    table, costs = break_some(table, out / "cohort"), {}
    for size in (100, 1000):
        cohort, results = out / f"cohort/first-{size}.csv", out / f"results-{size}"
        table.head(size).to_csv(cohort, index=False)
        costs[size], repeat = measure(cohort, results), measure(cohort, results)
        status = pd.read_csv(results / "status.csv")["status"]
        print(
            f"{size} patients: {costs[size]}; failed {(status == 'failed').sum()}, exactly the broken ones: "
            f"{(status == 'failed').equals(table['broken'].head(size))}; "
            f"out of range {(status == 'out-of-range').sum()}; "
            f"report {(results / 'report.html').stat().st_size / 1e6:.1f} MB; "
            f"repeat {repeat.seconds / costs[size].seconds:.1%} of the time",
            flush=True,
        )
    small, large = costs.values()
    print(
        f"1000 / 100: time {large.seconds / small.seconds:.1f}, worker memory {large.worker_mb / small.worker_mb:.2f}"
    )


def differences(results: Path, reference: Path) -> list[str]:
    tables = [*reference.glob("*.csv"), reference / "summary.json"]
    return [path.name for path in tables if path.read_bytes() != (results / path.name).read_bytes()]


def kills(out: Path) -> None:
    simulate(out / "cohort", 28)
    cohort, chance = out / "cohort/cohort.csv", random.Random(0)
    (out / "short.yaml").write_text(SHORT_STUDY)
    unbroken = measure(cohort, out / "unbroken", "--config", out / "short.yaml")

    # Whenever a run gets to its end the folder starts afresh, so that the kills fall in every stage.
    landed, longest_s, found = 0, unbroken.seconds / 2, []
    while True:
        process = start(cohort, out / "killed", "--config", out / "short.yaml")
        try:
            process.wait(chance.uniform(0, longest_s) if landed < KILLS else None)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
            landed += 1
            continue
        found.append(differences(out / "killed", out / "unbroken"))
        if landed >= KILLS:
            break
        shutil.rmtree(out / "killed")
    print(f"{landed} kills over {len(found)} resumed runs; tables that differ in each: {found}", flush=True)
    lose_a_dask_worker(cohort, out)


def lose_a_dask_worker(cohort: Path, out: Path) -> None:
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        (out / "dask.yaml").write_text(f"{SHORT_STUDY}executor: {{scheduler: '{cluster.scheduler_address}'}}")
        process = start(cohort, out / "dask", "--config", out / "dask.yaml")
        while process.poll() is None and len(list(out.glob("dask/.vbiopsy/cache/radiomics/*"))) < 8:
            time.sleep(0.05)
        psutil.Process(cluster.workers[0].pid).kill()
        process.wait()
    print(f"a Dask worker killed during radiomics; tables that differ: {differences(out / 'dask', out / 'unbroken')}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=["scale", "kills"])
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    arguments = parser.parse_args()
    {"scale": scale, "kills": kills}[arguments.trial](arguments.out.resolve())
