"""Writing a simulated cohort as the files that a researcher would have."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.core.files import atomic_folder
from vbiopsy.core.progress import track
from vbiopsy.inputs.cohort import ALL_BUT_HISTOLOGY
from vbiopsy.mri.masks import write_mask
from vbiopsy.mri.nifti import write_nifti
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.simulate.cohort import simulate_patient

EVERY_NTH_WITHOUT_MASK = 6
EVERY_NTH_WITHOUT_HISTOLOGY = 7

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
    rows = []
    waiting = iter(() if real_traits is None else real_traits)
    for number in track(range(1, n_patients + 1), "Simulating"):
        rng = np.random.default_rng([seed, number])
        name = f"sim-{number:03}"
        paired = bool(number % EVERY_NTH_WITHOUT_HISTOLOGY)
        patient = simulate_patient(rng, tiny=tiny, traits=next(waiting, None) if paired else None)
        with atomic_folder(folder.claim(name)) as place:
            files = {}
            for phase, voxels in zip(("pre", "post1", "post2"), patient.study.voxels, strict=True):
                files[phase] = place / f"{phase}.nii.gz"
                write_nifti(np.rint(voxels).astype(np.int16), patient.study.grid, files[phase])
            if number % EVERY_NTH_WITHOUT_MASK:
                files["mask"] = place / "mask.nii.gz"
                write_mask(patient.mask, patient.study, files["mask"])
            if paired:
                files["histology"] = write_histology(place, patient.traits, rng)
        clinical = {"site": "AB"[rng.integers(2)], "time": round(patient.months + 0.1, 1), "event": int(patient.died)}
        paths = {column: f"{name}/{path.name}" for column, path in files.items()}
        rows.append(
            {"patient": name, **paths, **clinical, "simulated": "yes" if real_traits is None else ALL_BUT_HISTOLOGY}
        )
    return folder.write_table("cohort.csv", pd.DataFrame(rows))
