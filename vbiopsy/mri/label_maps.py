"""Maps of numbered lesions, which vbiopsy stores for itself on the grid of the user's images."""

from pathlib import Path

import numpy as np

from vbiopsy.core.errors import InputError
from vbiopsy.mri.grid import Orientation
from vbiopsy.mri.nifti import open_nifti, write_nifti
from vbiopsy.mri.stack import about
from vbiopsy.mri.study import Study


def write_label_map(labels: np.ndarray, study: Study, path: Path) -> None:
    stored = np.zeros(study.file_grid.shape, np.uint8)
    Orientation.of(study.file_grid).apply(stored)[...] = labels
    write_nifti(stored, study.file_grid, path, study.qform)


def read_label_map(path: Path, study: Study) -> np.ndarray:
    """Also reads what `write_mask` wrote. Nothing is resampled, so images that have changed since are noticed."""
    with about("mask", path):
        stack = open_nifti(path)
        if not study.grid.matches(stack.grid.upright):
            raise InputError("it was made for other images than the cohort table now names; repeat the command")
        return Orientation.of(stack.grid).apply(next(stack.read()))
