"""The whole chain with the pancancer pack: how much agreement the mosaic keeps, and that shuffling leaves none.

python benchmarks/demo.py demo|shuffled|breast|colorectal --data DIR --out DIR

`shuffled` takes its cohort from `demo`, so run that first with the same --out.
"""

import argparse
import json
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
from vbiopsy.apps.study.run.demo import N_PATIENTS
from vbiopsy.apps.study.run.simulated_cohort import write_simulated_cohort
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.simulate.cohort import places_of

PACK = "pancancer"


def demo(_: Path, out: Path) -> Path:
    began, peak = time.perf_counter(), 0
    command = [Path(sys.executable).with_name("vbiopsy"), "demo", "--out", out / "demo"]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(part.memory_info().rss for part in [process, *process.children(recursive=True)]))
        time.sleep(0.2)
    print(f"exit {process.returncode}, {time.perf_counter() - began:.0f} s, {peak / 1e9:.1f} GB in all processes")
    return out / "demo/results"


def shuffled(_: Path, out: Path) -> Path:
    """The demo's patients with one another's tiles. Run `demo` first: its radiomics are reused."""
    cohort = out / "demo/cohort"
    table = pd.read_csv(cohort / "cohort.csv", dtype=str)
    paired = table["histology"].notna()
    table.loc[paired, "histology"] = np.random.default_rng(0).permutation(table.loc[paired, "histology"])
    table.to_csv(cohort / "shuffled.csv", index=False)
    shutil.copytree(out / "demo/results", out / "shuffled")
    return vbiopsy.run(cohort / "shuffled.csv", out=out / "shuffled", extrapolate=True).folder


def breast(data: Path, out: Path) -> Path:
    """Simulated MRI that follows the cell counts of real TCGA patients, whose folders of fields are the histology."""
    counts = pd.read_csv(data / "tiles-tcga-brca/labels.csv").groupby("patient").mean(numeric_only=True)
    counts = np.log1p(counts.drop(columns="mpp")).sample(frac=1, random_state=0)
    folders = (data / "tiles-tcga-brca" / patient for patient in counts.index)

    def copy_fields(place: Path, traits: np.ndarray, rng: np.random.Generator) -> Path:
        (place / "fields").mkdir()
        for file in next(folders).iterdir():
            shutil.copyfile(file, place / "fields" / file.name)
        return place / "fields"

    with ResultsFolder(out / "breast/cohort", "simulate", report="cohort.csv") as folder:
        listed = write_simulated_cohort(folder, N_PATIENTS, copy_fields, 1, real_traits=places_of(counts.to_numpy()))
    pd.read_csv(listed, dtype=str).assign(mpp=0.5).to_csv(table := listed.with_name("with_scale.csv"), index=False)
    return vbiopsy.run(table, out=out / "breast/results", pack=PACK, extrapolate=True).folder


def colorectal(data: Path, out: Path) -> Path:
    """Real expression in place of radiomics. The scorers have seen these patients, so this checks drawing alone."""
    sys.path.append(str(Path(__file__).parents[1] / "pipelines"))
    from pancancer.fields import tiles_of

    pack, fields = vbiopsy.load_pack(PACK), pd.read_csv(data / "tiles-tcga-crc/labels.csv")
    tiles = [tiles_of(data / "tiles-tcga-crc" / row.file, row.mpp, 1)[0] for row in fields.itertuples()]
    means = pd.DataFrame(pack.embed(np.stack(tiles))).add_prefix("Feature_").groupby(fields["patient"]).mean()
    out.mkdir(parents=True, exist_ok=True)
    means.to_csv(out / "colorectal_means.csv")
    tables = data / "tiles-tcga-crc/signature_scores.csv.gz", out / "colorectal_means.csv"
    quick = vbiopsy.Config(encoder={"generator_epochs": 0}, validation={"extra_tiles": 0})
    return vbiopsy.crossval(*tables, pack=PACK, tissue="colorectal", config=quick, out=out / "colorectal").folder


def show(results: Path) -> None:
    summary = json.loads((results / "summary.json").read_bytes())
    through, without = summary["mean_r"]["virtual"], summary["mean_r"]["without_generator"]
    print(
        f"{summary['n_patients']} patients; L1 / constant {summary['l1_ratio']['encoder']:.3f}; "
        f"{summary['n_significant']} of {summary['n_scores']} scores agree; mean r {through:.3f} through the mosaic, "
        f"{without:.3f} without it, ratio {through / without:.2f} (aim 0.9); "
        f"coverage {summary['interval_coverage']:.1%}"
    )


if __name__ == "__main__":
    checks = {check.__name__: check for check in (demo, shuffled, breast, colorectal)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    show(checks[arguments.check](arguments.data.resolve(), arguments.out.resolve()))
