"""The cost of intake, on simulated studies: `vbiopsy check`, one patient's time, and a large study's memory.

Usage: python benchmarks/check.py
"""

import multiprocessing
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from vbiopsy.mri.grid import Grid
from vbiopsy.mri.masks import read_mask, write_mask
from vbiopsy.mri.nifti import write_nifti
from vbiopsy.mri.prepare import prepare
from vbiopsy.mri.preview import preview
from vbiopsy.mri.read import read_study
from vbiopsy.mri.settings import MriSettings
from vbiopsy.mri.source import StudySource

PATIENTS = 100
USUAL, LARGE = (120, 256, 256), (200, 512, 512)
FIELD_OF_VIEW_MM = np.array([180.0, 340.0, 340.0])


def simulate(folder: Path, shape: tuple[int, ...], phases: int, kind: type) -> StudySource:
    """Noisy tissue with a 25 mm tumor, stored upside down so that reorienting counts too."""
    grid = Grid(shape, np.zeros(3), np.diag(FIELD_OF_VIEW_MM / shape * [-1, 1, 1])[:, ::-1])
    z, y, x = (
        np.float32(mm) * (axis - axis.mean()).astype(np.float32)
        for axis, mm in zip(np.ogrid[tuple(map(slice, shape))], grid.spacing, strict=True)
    )
    tumor = z**2 + y**2 + x**2 < 12.5**2
    pre = np.random.default_rng(0).integers(0, 40, shape, np.int16) + np.int16(400) * (y**2 + x**2 < 130**2)
    paths = tuple(folder / f"{phase}.nii.gz" for phase in range(phases))
    write_nifti(pre.astype(kind), grid, paths[0])
    write_nifti((pre + np.int16(400) * tumor).astype(kind), grid, paths[1])
    for path in paths[2:]:
        os.link(paths[1], path)
    write_nifti(tumor.view(np.uint8), grid, folder / "mask.nii.gz")
    return StudySource(phases=paths, mask=folder / "mask.nii.gz")


def take_in(source: StudySource) -> None:
    study = read_study(source, MriSettings())
    mask = read_mask(source.mask, study)
    prepare(study, mask, MriSettings())
    preview(study, mask)
    write_mask(mask, study, source.mask.with_name("written.nii.gz"))


def peak_gb(source: StudySource) -> float:
    take_in(source)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def cpu_seconds(function) -> float:
    start = time.process_time()
    function()
    return time.process_time() - start


def time_check(source: StudySource, folder: Path) -> None:
    lines = ["patient,pre,post1,post2,mask"]
    for patient in range(PATIENTS):
        shutil.copytree(source.mask.parent, folder / str(patient), copy_function=os.link)
        lines.append(",".join([str(patient), *(f"{patient}/{path.name}" for path in source.paths)]))
    (folder / "cohort.csv").write_text("\n".join(lines))
    start, before = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run([Path(sys.executable).with_name("vbiopsy"), "check", folder / "cohort.csv"], check=True)
    seconds, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - before
    print(f"vbiopsy check, {PATIENTS} NIfTI patients: {seconds:.1f} s (target: under 10), {cpu:.1f} CPU s")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # First, since a new process inherits the peak of the one that starts it.
        for kind in np.int16, np.float32:
            large = in_new_process(simulate, folder / kind.__name__, LARGE, 5, kind)
            print(f"512 × 512 × 200, 5 phases of {kind.__name__}: peak {in_new_process(peak_gb, large):.2f} GB")
        source = simulate(folder / "usual", USUAL, 3, np.int16)
        ours = min(cpu_seconds(lambda: take_in(source)) for _ in range(3))
        plain = min(cpu_seconds(lambda: [sitk.ReadImage(path) for path in source.paths]) for _ in range(3))
        print(
            f"256 × 256 × 120, 3 phases; read, prepare, preview and write the mask: {ours:.2f} CPU s, "
            f"{ours / plain:.2f} times SimpleITK's reading alone"
        )
        time_check(source, folder)


if __name__ == "__main__":
    main()
