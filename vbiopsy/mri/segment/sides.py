"""Which part of a study shows the left breast, and which the right."""

import numpy as np

from vbiopsy.core.errors import InputError
from vbiopsy.mri.study import Study

BOTH_BREASTS_MM = 250.0
"""A view this wide shows both breasts."""
ONE_BREAST_MM = 180.0
"""A narrower view shows one. Between the two, it shows both if the scanner's midline is in its middle third."""


def on_side(study: Study, side: str) -> np.ndarray:
    """For each voxel along the left-right axis, whether it is on that side of the patient."""
    x_mm = study.grid.corners[:, 0]
    width_mm, columns = x_mm.max() - x_mm.min(), study.grid.shape[2]
    left_share = x_mm.max() / width_mm
    if width_mm >= BOTH_BREASTS_MM or (width_mm >= ONE_BREAST_MM and 1 / 3 < left_share < 2 / 3):
        is_left = np.arange(columns) > _midline(study)
        return is_left if side == "left" else ~is_left
    if (left_share if side == "left" else 1 - left_share) < 0.15:
        raise InputError(
            f"`side` is {side}, but the study shows one breast and its header puts that on the other side "
            f"(x {x_mm.min():.0f}..{x_mm.max():.0f} mm); correct `side`, or leave it empty"
        )
    return np.ones(columns, bool)


def _midline(study: Study) -> float:
    """Halfway across the body. Converted files often lose their origin, so x = 0 cannot be relied on."""
    sample = study.voxels[0][::4, ::4]
    columns = np.nonzero(sample >= sample.mean())[2]
    return float(np.percentile(columns, [2, 98]).mean())
