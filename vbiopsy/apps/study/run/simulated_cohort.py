"""Writing a simulated cohort as the files that a researcher would have."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.core.files import atomic_folder
from vbiopsy.core.progress import track
from vbiopsy.core.read_ahead import read_ahead
from vbiopsy.inputs.cohort import ALL_BUT_HISTOLOGY
from vbiopsy.mri.masks import write_mask
from vbiopsy.mri.nifti import write_nifti
from vbiopsy.runs.executors.local import usable_cores
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.simulate.cohort import SimulatedPatient, simulate_patient

EVERY_NTH_WITHOUT_MASK = 6
EVERY_NTH_WITHOUT_HISTOLOGY = 7
MOST_THREADS = 4
"""More would only wait for the one that writes."""

HistologyWriter = Callable[[Path, np.ndarray, np.random.Generator], Path]
"""Given a patient's folder and traits, writes that patient's histology there and returns its path."""


def write_simulated_cohort(
    folder: ResultsFolder,
    n_patients: int,
    write_histology: HistologyWriter,
    seed: int,
    *,
    tiny: bool = False,
    real_traits: np.ndarray | None = None,
) -> Path:
    """Write one subfolder a patient, and cohort.csv. Some patients have no mask, and some no histology.

    `real_traits` [patients with histology, traits] are those of real tissue, which the MRI is then made to follow.
    """
    numbers = range(1, n_patients + 1)
    paired = [number for number in numbers if number % EVERY_NTH_WITHOUT_HISTOLOGY]
    traits = {} if real_traits is None else dict(zip(paired, real_traits, strict=False))

    def simulate(number: int) -> tuple[int, SimulatedPatient, np.random.Generator]:
        rng = np.random.default_rng([seed, number])
        return number, simulate_patient(rng, tiny=tiny, traits=traits.get(number)), rng

    rows = []
    threads = min(usable_cores(), MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        for number, patient, rng in track(read_ahead(pool, simulate, numbers, threads), "Simulating", total=n_patients):
            name = f"sim-{number:03}"
            with atomic_folder(folder.claim(name)) as place:
                files = _write_mri(patient, place, with_mask=bool(number % EVERY_NTH_WITHOUT_MASK))
                if number in paired:
                    files["histology"] = write_histology(place, patient.traits, rng)
            paths = {column: f"{name}/{path.name}" for column, path in files.items()}
            site = "AB"[rng.integers(2)]
            clinical = {"site": site, "time": round(patient.months + 0.1, 1), "event": int(patient.died)}
            simulated = "yes" if real_traits is None else ALL_BUT_HISTOLOGY
            rows.append({"patient": name, **paths, **clinical, "simulated": simulated})
    return folder.write_table("cohort.csv", pd.DataFrame(rows))


def _write_mri(patient: SimulatedPatient, place: Path, *, with_mask: bool) -> dict[str, Path]:
    """Returns the files by their column."""
    files = {}
    for phase, voxels in zip(("pre", "post1", "post2"), patient.study.voxels, strict=True):
        files[phase] = place / f"{phase}.nii.gz"
        write_nifti(np.rint(voxels).astype(np.int16), patient.study.grid, files[phase])
    if with_mask:
        files["mask"] = place / "mask.nii.gz"
        write_mask(patient.mask, patient.study, files["mask"])
    return files
