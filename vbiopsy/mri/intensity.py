"""What a study's intensities mean: the level of tissue, and whether it enhances. A sparse sample is enough for both."""

import numpy as np

from vbiopsy.core.errors import InputError
from vbiopsy.mri.phases import phase_name
from vbiopsy.mri.study import Study

TISSUE_SHARE = 0.25
"""A voxel is tissue if it is brighter than this share of the mean of tissue."""
_SAMPLES_AN_AXIS = 48
_MAX_NEGATIVE_SHARE = 0.1
_MAX_DARKENING_OVER_BRIGHTENING = 3.0


def tissue_level(study: Study) -> float:
    """The mean pre-contrast intensity of tissue. It does not depend on how much air is in view."""
    values = _sample(study, 0)
    positive = values[values > 0]
    level = float(np.percentile(positive, 99)) if positive.size else 0.0
    if not level or np.mean(values < -0.05 * level) > _MAX_NEGATIVE_SHARE:
        raise InputError(
            f"the pre-contrast phase is blank or largely negative (values {values.min():g} to {values.max():g}), so "
            "enhancement cannot be computed; give the scanner's magnitude images, not z-scored ones"
        )
    positive = np.minimum(positive, level)
    for _ in range(20):
        level = float(positive[positive > TISSUE_SHARE * level].mean())
    return level


def require_enhancement(study: Study) -> None:
    """Refuse a study that darkens after contrast. Noise and motion brighten as much as they darken, and so pass."""
    change = _sample(study, study.post_index) - _sample(study, 0)
    darkening, brightening = np.square(change[change < 0]).sum(), np.square(change[change > 0]).sum()
    if darkening > _MAX_DARKENING_OVER_BRIGHTENING * brightening:
        raise InputError(
            f"{phase_name(study.post_index)} is darker than pre, so the phases are out of order, scaled differently "
            "or already subtracted; correct their order in the cohort table (for DICOM, in the `series` column)"
        )


def _sample(study: Study, phase: int) -> np.ndarray:
    strides = tuple(slice(None, None, max(length // _SAMPLES_AN_AXIS, 1)) for length in study.grid.shape)
    return study.voxels[phase][strides].astype(np.float64, order="C").ravel()
