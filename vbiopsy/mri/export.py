"""A study's phases as NIfTI files that lie voxel for voxel under its written mask."""

from pathlib import Path

import numpy as np

from vbiopsy.mri.grid import Orientation
from vbiopsy.mri.nifti import write_nifti
from vbiopsy.mri.phases import phase_name
from vbiopsy.mri.study import Study


def write_phases(study: Study, folder: Path, prefix: str) -> None:
    """Every phase, and `sub`, which is `post` minus `pre`. The headers are new, and hold the geometry alone."""
    for index, voxels in enumerate(study.voxels):
        _write(voxels, study, folder / f"{prefix}{phase_name(index)}.nii.gz")
    subtraction = np.subtract(study.voxels[study.post_index], study.voxels[0], dtype=np.float32)
    _write(subtraction, study, folder / f"{prefix}sub.nii.gz")


def _write(voxels: np.ndarray, study: Study, path: Path) -> None:
    # Many programs cannot open 64-bit integers.
    stored = np.empty(study.file_grid.shape, np.float32 if voxels.itemsize > 4 else voxels.dtype)
    Orientation.of(study.file_grid).apply(stored)[:] = voxels
    write_nifti(stored, study.file_grid, path, study.qform)
