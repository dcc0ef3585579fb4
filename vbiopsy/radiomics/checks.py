"""What both engines refuse."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import SimpleITK as sitk

from vbiopsy.core.errors import InputError
from vbiopsy.radiomics.plan import MAX_GRAY_LEVELS

SUGGESTED_LEVELS = 64


class RegionTooSmall(InputError):
    """A region with too few voxels to have features. In a study, its columns are left empty."""


@contextmanager
def naming(subject: str) -> Iterator[None]:
    """Say which map, region or filtered image a refusal is about."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{subject}: {error}") from error


def require_volumes(image: sitk.Image, mask: sitk.Image) -> None:
    for role, given in {"image": image, "mask": mask}.items():
        if not isinstance(given, sitk.Image):
            raise InputError(f"the {role} is a {type(given).__name__}; give a SimpleITK image (SimpleITK.ReadImage)")
        if given.GetDimension() != 3:
            raise InputError(
                f"the {role} has {given.GetDimension()} dimensions; give one 3-D volume "
                "(SimpleITK.JoinSeries makes one of a single slice)"
            )
    if image.GetNumberOfComponentsPerPixel() != 1:
        raise InputError(f"the image has {image.GetNumberOfComponentsPerPixel()} values a voxel; choose one channel")


def require_finite(values: np.ndarray) -> None:
    if bad := values.size - np.count_nonzero(np.isfinite(values)):
        raise InputError(
            f"{bad} of the region's {values.size} values are NaN or infinite; "
            "replace such voxels in and around the region"
        )


def require_few_levels(low: float, high: float, bin_width: float) -> None:
    """Texture matrices grow with the square of the gray levels, so these are counted before any is allocated."""
    levels = high // bin_width - low // bin_width + 1
    if not levels <= MAX_GRAY_LEVELS:
        suggested = (high - low) / SUGGESTED_LEVELS
        raise InputError(
            f"binWidth {bin_width:g} cuts the values {low:g}..{high:g} into {levels:,.0f} gray levels, and the limit "
            f"is {MAX_GRAY_LEVELS:,}; use a binWidth near {suggested:.2g}, or binCount {SUGGESTED_LEVELS}"
        )
