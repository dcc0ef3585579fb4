"""Cohorts of simulated DCE-MRI, each with its cohort.csv."""

from pathlib import Path

import numpy as np
import pandas as pd
import SimpleITK as sitk

from benchmarks.commands.inputs import SEED
from benchmarks.commands.inputs.tissue import tile_of
from vbiopsy.histology.tiles import write_tile
from vbiopsy.mri.grid import Grid
from vbiopsy.mri.nifti import write_nifti
from vbiopsy.simulate.cohort import simulate_patient
from vbiopsy.simulate.mri import simulate_varied_study

PHASES = ("pre", "post1", "post2")
TILES_A_PATIENT = 4


def write_paired(folder: Path, patients: int) -> None:
    """As in the demo: small studies, most with a mask and with tiles, and outcomes."""
    from vbiopsy.apps.study.run.simulated_cohort import write_simulated_cohort
    from vbiopsy.runs.folder import ResultsFolder

    def write_histology(place: Path, traits: np.ndarray, rng: np.random.Generator) -> Path:
        for number in range(TILES_A_PATIENT):
            write_tile(place / "tiles" / f"{number}.png", tile_of(traits[0], rng), synthetic=False)
        return place / "tiles"

    with ResultsFolder(folder, "simulate", report="cohort.csv") as results:
        write_simulated_cohort(results, patients, write_histology, SEED)


def write_unseen(folder: Path, patients: int) -> None:
    """Further patients of that kind, with neither a mask nor histology."""
    rows = []
    for number in range(patients):
        study = simulate_patient(np.random.default_rng([SEED + 1, number])).study
        rows.append(_write_patient(folder, number, dict(zip(PHASES, study.voxels, strict=True)), study.grid))
    pd.DataFrame(rows).to_csv(folder / "cohort.csv", index=False)


def write_scans(folder: Path, patients: int, shrink: int) -> None:
    """Whole axial scans of one anatomy, each with its own noise. cohort.csv has no masks, and masked.csv has them."""
    from benchmarks.segmentation import EXTENT_MM, SHAPE
    from vbiopsy.mri.segment.resampling import resize

    rng = np.random.default_rng(SEED)
    small, mask = simulate_varied_study(rng, voxel_mm=2.0, hard=True)
    shape = tuple(side // shrink for side in SHAPE)
    grid = Grid(shape, np.zeros(3), np.fliplr(np.diag(EXTENT_MM / shape)))
    phases = [resize(phase, shape) for phase in small.voxels]
    tumor = resize(sitk.GetArrayFromImage(mask), shape) > 0.5
    # Without noise, the enlarged images would be far quicker to inflate than a scanner's.
    noise = 0.02 * phases[0].std()
    rows = []
    for number in range(patients):
        noisy = [np.abs(phase + noise * rng.standard_normal(shape, np.float32)) for phase in phases]
        rows.append(_write_patient(folder, number, dict(zip(PHASES, noisy, strict=False), mask=tumor), grid))
    table = pd.DataFrame(rows)
    table.to_csv(folder / "masked.csv", index=False)
    table.drop(columns="mask").to_csv(folder / "cohort.csv", index=False)


def _write_patient(folder: Path, number: int, volumes: dict[str, np.ndarray], grid: Grid) -> dict[str, str]:
    row = {"patient": f"new-{number:04}"}
    for name, voxels in volumes.items():
        row[name] = f"{row['patient']}/{name}.nii.gz"
        write_nifti(voxels.astype(np.int16), grid, folder / row[name])
    return row
