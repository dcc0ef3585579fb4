"""A trial's functional tumor volume, from a DICOM-SEG that holds more than that.

All three trials were analysed at UCSF, whose private tags give the box around the tumor and the volume found in it.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset

from vbiopsy.core.errors import InputError
from vbiopsy.mri.dicom.dataset import discreetly, read_dataset
from vbiopsy.mri.dicom.masks import read_dicom_mask
from vbiopsy.mri.grid import Grid
from vbiopsy.mri.intensity import enhancement_percent
from vbiopsy.mri.masks import mask_voxels, write_mask
from vbiopsy.mri.study import Study

SAME_VOLUME = 0.1
MIN_ENHANCEMENT_PERCENT = 30.0
"""Well below the usual threshold of 70%, which every voxel of a mask has passed."""
_GROUP = 0x0117
_CREATOR = "UCSF BIRP PRIVATE CREATOR 011710xx"
_BOXES = 0x20
_BOX_CENTER = 0x42
_BOX_HALF_SIDES = (0x43, 0x44, 0x45)
_VOLUMES = 0xB0
_VOLUME_ML = 0xB4
_REMEDY = "the patient is listed without a mask"


def write_tumor_mask(seg: Path, study: Study, path: Path, *, has_flags: bool) -> str:
    """Returns a note. With `has_flags`, each bit is a reason to exclude a voxel, so the tumor is where it holds 0."""
    with discreetly("its DICOM-SEG is damaged"):
        header = read_dataset(seg, pixels=False)
        stated_ml = [float(_private(item, _VOLUME_ML) or 0) for item in _private(header, _VOLUMES) or ()]
        boxes = [_box(item) for item in _private(header, _BOXES) or ()]
    tumor, grid = read_dicom_mask(seg, study.grid, "0" if has_flags else None)
    if not has_flags and not str(header.get("SeriesDescription", "")).startswith("VOI"):
        tumor = _inside(tumor, grid, boxes)
    found_ml = np.count_nonzero(tumor) * grid.voxel_mm3 / 1000
    if stated_ml and not any(abs(found_ml - each) <= SAME_VOLUME * each for each in stated_ml):
        raise InputError(f"its mask holds {found_ml:.1f} mL, but the trial measured {max(stated_ml):.1f} mL", _REMEDY)
    mask = grid.image(tumor.astype(np.uint8))
    percent = enhancement_percent(study, mask_voxels(mask, study)).max()
    if percent < MIN_ENHANCEMENT_PERCENT:
        raise InputError(f"its mask enhances by only {percent:.0f}%, so it does not lie on the tumor", _REMEDY)
    if not path.exists():  # the user may have corrected it
        write_mask(mask, study, path)
    return f"a mask of {found_ml:.1f} mL, " + ("as the trial measured" if stated_ml else "with no figure to compare")


def _box(item: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Its center, and a row for the move from there to each face, in mm."""
    half_sides = [_private(item, element)[:3] for element in _BOX_HALF_SIDES]
    return np.array(_private(item, _BOX_CENTER)[:3], float), np.array(half_sides, float)


def _inside(enhancing: np.ndarray, grid: Grid, boxes: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    if not boxes:
        raise InputError("its mask marks whatever enhances in the breast, and gives no box around the tumor", _REMEDY)
    points = grid.points(np.argwhere(enhancing))
    within = [(np.abs((points - center) @ np.linalg.pinv(halves)) <= 1).all(axis=1) for center, halves in boxes]
    tumor = np.zeros_like(enhancing)
    tumor[enhancing] = np.any(within, axis=0)
    return tumor


def _private(dataset: Dataset, element: int) -> Any:
    try:
        return dataset.get_private_item(_GROUP, element, _CREATOR).value
    except KeyError:
        return None
