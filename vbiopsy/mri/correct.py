"""Optional corrections of the phases: rigid motion, and the coil's bias field."""

from collections.abc import Iterator

import numpy as np
import SimpleITK as sitk

from vbiopsy.core.errors import InputError
from vbiopsy.mri.grid import Grid
from vbiopsy.mri.intensity import tissue_threshold
from vbiopsy.mri.phases import phase_name
from vbiopsy.mri.study import Study

MAX_MOTION_MM = 30.0
_REGISTRATION_MM = 2.0
_REGISTRATION_SAMPLES = 30_000
_BIAS_MM = 4.0
_MIN_COARSE_VOXELS = 16
_OFF = "turn `mri.{}_correction` off for this patient"


def correct_motion(study: Study) -> Iterator[tuple[np.ndarray, float]]:
    """Each phase moved onto `post`, and how far its farthest corner moved, in mm."""
    fixed = _coarse(study.post, _REGISTRATION_MM)
    for index, voxels in enumerate(study.voxels):
        if index == study.post_index:
            yield voxels, 0.0
            continue
        image = study.phase(index)
        try:
            transform = _register(fixed, _coarse(image, _REGISTRATION_MM))
        except RuntimeError as error:
            raise InputError(f"{phase_name(index)} cannot be registered; {_OFF.format('motion')}") from error
        shift_mm = max(
            float(np.linalg.norm(transform.TransformPoint(corner.tolist()) - corner)) for corner in study.grid.corners
        )
        if shift_mm > MAX_MOTION_MM:
            raise InputError(
                f"registration would move {phase_name(index)} by {shift_mm:.0f} mm, more than a patient moves; "
                f"check that the phases are of one examination, or {_OFF.format('motion')}"
            )
        # A B-spline, since linear interpolation would blur this phase and not `post`.
        moved = sitk.Resample(image, transform, sitk.sitkBSpline, useNearestNeighborExtrapolator=True)
        yield sitk.GetArrayFromImage(moved), shift_mm


def correct_bias(study: Study) -> Iterator[np.ndarray]:
    """Each phase divided by the pre-contrast phase's field. A field for each would flatten the enhancement."""
    coarse = _coarse(study.pre, _BIAS_MM)
    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    n4.SetMaximumNumberOfIterations([30, 30, 30])
    n4.SetNumberOfWorkUnits(1)
    try:
        n4.Execute(coarse, coarse > tissue_threshold(study))
    except RuntimeError as error:
        raise InputError(f"no bias field can be fitted; {_OFF.format('bias')}") from error
    field = sitk.Exp(n4.GetLogBiasFieldAsImage(coarse))
    full = sitk.Resample(field, study.pre, interpolator=sitk.sitkLinear, useNearestNeighborExtrapolator=True)
    for voxels in study.voxels:
        yield np.divide(voxels, sitk.GetArrayViewFromImage(full), dtype=np.float32)


def _coarse(image: sitk.Image, spacing_mm: float) -> sitk.Image:
    grid = Grid.of(image)
    factors = np.minimum(np.round(spacing_mm / grid.spacing), np.array(grid.shape) // _MIN_COARSE_VOXELS).clip(1)
    return sitk.BinShrink(image, [int(factor) for factor in factors[::-1]])


def _register(fixed: sitk.Image, moving: sitk.Image) -> sitk.Transform:
    transform = sitk.Euler3DTransform(Grid.of(fixed).corners.mean(axis=0).tolist())
    method = sitk.ImageRegistrationMethod()
    method.SetNumberOfWorkUnits(1)  # sums over several threads differ from run to run
    # Mutual information, because contrast changes the intensities between phases.
    method.SetMetricAsMattesMutualInformation(32)
    method.SetMetricSamplingStrategy(method.RANDOM)
    shares = [min(_REGISTRATION_SAMPLES * shrink**3 / fixed.GetNumberOfPixels(), 1.0) for shrink in (2, 1)]
    method.SetMetricSamplingPercentagePerLevel(shares, seed=1)
    method.SetShrinkFactorsPerLevel([2, 1])
    method.SetSmoothingSigmasPerLevel([2 * _REGISTRATION_MM, _REGISTRATION_MM])
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(1.0, 0.02, 60, gradientMagnitudeTolerance=1e-8)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetInitialTransform(transform, inPlace=True)
    method.Execute(fixed, moving)
    return transform
