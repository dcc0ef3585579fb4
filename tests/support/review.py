"""A small cohort with sound and doubtful patients, for tests of the review."""

import numpy as np
import pandas as pd

from tests.support.cohorts import QUICK_SETTINGS
from vbiopsy.core.errors import InputError
from vbiopsy.mri.grid import Grid
from vbiopsy.mri.nifti import write_nifti
from vbiopsy.runs.executors.outcome import Failure

GRID = Grid((30, 40, 60), np.array([-61.3, -40.7, 12.1]), np.diag([2.0, 2.0, 2.0])[::-1])


def ball(center, radius):
    return np.linalg.norm(np.moveaxis(np.indices(GRID.shape), 0, -1) - center, axis=-1) <= radius


TUMOR = ball((12, 16, 18), 4)
OTHER_LESION = ball((18, 24, 44), 3)
QUIET_PLACE = ball((18, 25, 30), 4)


def write_phantom(folder):
    """A block of tissue with two enhancing balls, their masks, and a mask on tissue that does not enhance."""
    rng = np.random.default_rng(0)
    tissue = np.zeros(GRID.shape)
    tissue[3:-3, 5:-5, 6:-6] = 100
    for name, enhancement in {"pre": 0, "post1": 1.2, "post2": 1.0}.items():
        signal = tissue * (1 + enhancement * (TUMOR | OTHER_LESION))
        noisy = np.hypot(signal + rng.normal(0, 3, GRID.shape), rng.normal(0, 3, GRID.shape))
        write_nifti(noisy.astype(np.float32), GRID, folder / f"{name}.nii")
    masks = {
        "sound": TUMOR,
        "quiet": QUIET_PLACE,
        "other-quiet": np.roll(QUIET_PLACE, 1, 0),
        "box": ball((12, 16, 18), 7),
    }
    for name, mask in masks.items():
        write_nifti(mask.astype(np.uint8), GRID, folder / f"{name}.nii")
    (folder / "quick.yaml").write_text(QUICK_SETTINGS)


def write_cohort(folder, masks):
    """`masks` names each patient's mask. One with None has a box instead, for the segmenter `ftv`."""
    rows = [
        {"patient": name, "pre": "pre.nii", "post1": "post1.nii", "post2": "post2.nii"}
        | ({"mask": f"{mask}.nii"} if mask else {"box": "box.nii"})
        for name, mask in masks.items()
    ]
    pd.DataFrame(rows).to_csv(folder / "cohort.csv", index=False)
    return folder / "cohort.csv"


def run_here(work, jobs, *_):
    """In place of `run_each`, which saves starting workers."""
    for job in jobs:
        try:
            yield job, work(job)
        except InputError as error:
            yield job, Failure(str(error))
