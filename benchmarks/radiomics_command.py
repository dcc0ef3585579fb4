"""The whole `vbiopsy radiomics` command, reading included, on simulated .nii.gz studies with a 25 mm tumor.

    python benchmarks/radiomics_command.py

The cost of a further patient is the difference between a long and a short run, so start-up drops out.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk
from radiomics_study import SMALL_MM, phases_and_radius

COMMAND = shutil.which("vbiopsy", path=Path(sys.executable).parent)


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_gb: float


def write_study(folder, shape, spacing_mm):
    folder.mkdir()
    pre, post, radius_mm = phases_and_radius(shape, spacing_mm, SMALL_MM)
    tumor = (radius_mm <= SMALL_MM / 2).astype(np.uint8)
    for name, voxels in {"pre": pre.astype(np.int16), "post1": post.astype(np.int16), "mask": tumor}.items():
        image = sitk.GetImageFromArray(voxels)
        image.SetSpacing(spacing_mm[::-1])
        sitk.WriteImage(image, folder / f"{name}.nii.gz")


def run(study, patients, engine="native", workers=1):
    """Every patient is a copy of one study. The peak is that of the command's largest process."""
    with tempfile.TemporaryDirectory(dir=study.parent) as scratch:
        rows = ["patient,pre,post1,mask"]
        for n in range(patients):
            shutil.copytree(study, Path(scratch, f"p{n}"), copy_function=os.link)
            rows.append(f"p{n},p{n}/pre.nii.gz,p{n}/post1.nii.gz,p{n}/mask.nii.gz")
        Path(scratch, "cohort.csv").write_text("\n".join(rows))
        arguments = ["radiomics", "cohort.csv", "--out", "out", "--engine", engine, "--workers", str(workers)]
        start = time.perf_counter()
        process = subprocess.Popen([COMMAND, *arguments], cwd=scratch, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - start
    if status:
        sys.exit(f"vbiopsy {' '.join(arguments)} failed")
    return Cost(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9)


def further_patient(study, extra, engine="native", workers=1):
    short, long = (run(study, patients, engine, workers) for patients in (workers, workers + extra))
    wall_s, cpu_s = (long.wall_s - short.wall_s) / extra, (long.cpu_s - short.cpu_s) / extra
    print(
        f"{engine}, --workers {workers}: {wall_s:.3f} s ({cpu_s:.3f} s of CPU) for each further patient, "
        f"after {short.wall_s:.1f} s for the first",
        flush=True,
    )
    return wall_s


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--patients", type=int, default=60, help="further patients in the native engine's long runs")
    extra = parser.parse_args().patients
    with tempfile.TemporaryDirectory() as scratch:
        usual, large = Path(scratch, "usual"), Path(scratch, "large")
        with ProcessPoolExecutor(1) as pool:  # a child starts with its parent's peak memory, so this one stays small
            pool.submit(write_study, usual, (120, 256, 256), (1.0, 1.0, 1.0)).result()
            pool.submit(write_study, large, (200, 512, 512), (1.0, 0.7, 0.7)).result()
        run(usual, 1)  # compiles the kernels, if they are not cached yet

        one, two = (further_patient(usual, extra, workers=workers) for workers in (1, 2))
        library = further_patient(usual, 2, engine="pyradiomics")
        print(f"native against pyradiomics: {library / one:.1f} times (target 20)")
        print(f"two workers against one: {one / two:.2f} times (target 1.7)")
        print(f"peak memory on 512×512×200 studies: {run(large, 2).peak_gb:.2f} GB (target: under 1)")


if __name__ == "__main__":
    main()
