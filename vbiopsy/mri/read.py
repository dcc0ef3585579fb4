"""Reading a study's voxels."""

import tempfile
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from vbiopsy.core.errors import InputError
from vbiopsy.mri.correct import correct_bias, correct_motion
from vbiopsy.mri.grid import Grid, Orientation
from vbiopsy.mri.intensity import require_enhancement
from vbiopsy.mri.phases import StudyHeader, open_study, phase_name
from vbiopsy.mri.settings import MriSettings
from vbiopsy.mri.source import StudySource
from vbiopsy.mri.stack import about
from vbiopsy.mri.study import Study

MAX_RESIDENT_BYTES = 2**28
"""The phases of a larger study wait in nameless temporary files, from which only the parts in use are read."""


def read_study(source: StudySource, settings: MriSettings) -> Study:
    header = open_study(source, settings)
    study = _read_voxels(header)
    require_enhancement(study)
    if settings.motion_correction:
        moved = [(_keep(voxels, len(study.voxels)), shift_mm) for voxels, shift_mm in correct_motion(study)]
        note = f"motion of up to {max(shift_mm for _, shift_mm in moved):.1f} mm was corrected"
        study = replace(study, voxels=tuple(voxels for voxels, _ in moved), notes=(*study.notes, note))
    if settings.bias_correction:
        flattened = tuple(_keep(voxels, len(study.voxels)) for voxels in correct_bias(study))
        study = replace(study, voxels=flattened, notes=(*study.notes, "one N4 bias field was divided out"))
    return study


def _read_voxels(header: StudyHeader) -> Study:
    target = header.file_grid.upright
    phases: list[np.ndarray] = []
    notes, gaps = list(header.notes), None
    for part in header.parts:
        grid = part.stack.grid
        with about(part.column, part.path):
            for voxels in map(Orientation.of(grid).apply, part.stack.read()):
                name = phase_name(len(phases))
                if not target.matches(grid.upright):
                    voxels = _resample(voxels, grid.upright, target)
                    notes.append(f"{name} was resampled onto the grid of pre")
                if voxels.dtype.kind == "f" and not np.isfinite([voxels.min(), voxels.max()]).all():
                    missing = ~np.isfinite(voxels)
                    np.copyto(voxels, phases[0] if phases else 0, where=missing)
                    gaps = missing if gaps is None else gaps | missing
                    notes.append(f"{name} has no value in {np.count_nonzero(missing):,} voxels")
                phases.append(_keep(voxels, header.count))
                del voxels  # before the next phase is read
    return Study(tuple(phases), header.file_grid, header.post_index, header.times_s, tuple(notes), gaps, header.qforms)


def _resample(voxels: np.ndarray, grid: Grid, target: Grid) -> np.ndarray:
    image = grid.image(np.ascontiguousarray(voxels, dtype=np.float32))
    return target.resample(image, sitk.sitkLinear, outside=np.nan)


def _keep(voxels: np.ndarray, count: int) -> np.ndarray:
    if voxels.nbytes * count <= MAX_RESIDENT_BYTES:
        return voxels
    try:
        with tempfile.TemporaryFile() as file:
            for plane in voxels:
                file.write(plane.tobytes())
            file.flush()
            return np.asarray(np.memmap(file, voxels.dtype, "r", shape=voxels.shape))
    except OSError as error:
        raise InputError(
            f"a large study cannot be held in {tempfile.gettempdir()} ({error.strerror}); free space or set TMPDIR"
        ) from error
