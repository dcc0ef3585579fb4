"""Masks to review in the explorer, made by a segmenter whose answers are known without any weights."""

from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk

import vbiopsy
from tests.support.explorer import AWKWARD
from tests.support.mri import blank, like, points_of, save, save_phases
from vbiopsy.apps.explorer.review import pointing
from vbiopsy.apps.study.imaging import job, workers
from vbiopsy.mri.segment import segmenters
from vbiopsy.runs.config import resolve_config
from vbiopsy.runs.executors.outcome import attempt

GRID = blank((80, 64, 24), (1.25, 1.25, 3.0))
"""100 × 80 × 72 mm around the origin, stored in the order of LPS."""
LARGE_MM, SMALL_MM = (22, -14, 12), (-24, 12, -9)
"""Toward the left, front and head; and toward the right, back and feet."""
TWO, FAINT, SOUND, OWN, SAGITTAL = AWKWARD, "faint", "sound", "own", "sagittal"


def ball(center_mm, radius_mm):
    return np.linalg.norm(points_of(GRID) - center_mm, axis=-1) <= radius_mm


LARGE, SMALL = ball(LARGE_MM, 11), ball(SMALL_MM, 8.5)


def voxel_at(point_mm):
    return list(GRID.TransformPhysicalPointToIndex([float(mm) for mm in point_mm])[::-1])


class Doubling:
    """It marks whatever doubles in brightness."""

    def detect(self, study, box, side=None):
        return ((study.voxels[1] > 2 * study.voxels[0]) & (study.voxels[0] > 100)).astype(np.float32)


def _in_this_process(work, jobs, *_, **__):
    return [(one, attempt(work, one)) for one in jobs]


@contextmanager
def plain_segmenter():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(segmenters, "load_segmenter", lambda *_: Doubling())
        patch.setattr(workers, "run_each", _in_this_process)
        for module in (job, pointing):
            patch.setattr(module, "_segmenter", module._segmenter.__wrapped__)
        yield


def phases_with(lesions, uptake=1.5):
    rng = np.random.default_rng(0)
    tissue = 400 * (np.abs(points_of(GRID)) < (45, 35, 31)).all(axis=-1)
    signals = (tissue * (1 + share * uptake * lesions) for share in (0, 1, 0.8))
    return [like(GRID, np.abs(signal + rng.normal(0, 5, signal.shape)).astype(np.int16)) for signal in signals]


def write_patients(root):
    studies = {
        SOUND: phases_with(LARGE),
        SAGITTAL: [sitk.DICOMOrient(phase, "AIR") for phase in phases_with(LARGE)],
        OWN: phases_with(LARGE),
        FAINT: phases_with(SMALL, uptake=0.7),
        TWO: phases_with(LARGE | SMALL),
    }
    rows = {}
    for number, (name, phases) in enumerate(studies.items()):
        paths = save_phases(phases, root / f"mri/{number}")
        rows[name] = {path.name.partition(".")[0]: path.relative_to(root) for path in paths}
    rows[OWN]["mask"] = save(like(GRID, LARGE.astype(np.uint8)), root / "own.nii.gz").name
    pd.DataFrame(rows).T.to_csv(root / "cohort.csv", index_label="patient")


def segment(root):
    vbiopsy.segment(root / "cohort.csv", out=root / "results", config=resolve_config(workers=1))
    return root / "results"


def decisions_in(results):
    path = results / "review.csv"
    return pd.read_csv(path, dtype=str, index_col="patient")["decision"].to_dict() if path.exists() else {}


def chosen_in(results):
    (path,) = (results / "chosen").iterdir()
    return sitk.GetArrayFromImage(sitk.ReadImage(path)) > 0
