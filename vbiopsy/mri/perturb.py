"""Small changes of the tumor's outline, to learn which features depend on how it was drawn."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from vbiopsy.mri.grid import Grid
from vbiopsy.mri.prepare import Prepared, regions_around
from vbiopsy.mri.settings import MriSettings

_PATCH_MM = 3.0
_UNCHANGED_SHARE = 1 / 3


def perturbed_masks(prepared: Prepared, settings: MriSettings) -> tuple[dict[str, sitk.Image], ...]:
    """Three other sets of regions for the same maps, always the same. No outline moves by more than a voxel an axis.

    The first tumor is shifted. The second bulges in some patches and recedes in others, and the third does the
    opposite. None is grown or shrunk as a whole, which would change every patient's features alike.
    """
    grid, tumor = Grid.of(prepared.regions["tumor"]), sitk.GetArrayFromImage(prepared.regions["tumor"]) > 0
    grown, shrunk = ndimage.binary_dilation(tumor), ndimage.binary_erosion(tumor)
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=tumor.shape), _PATCH_MM / settings.spacing_mm)
    low, high = np.quantile(field[grown & ~shrunk], [(1 - _UNCHANGED_SHARE) / 2, (1 + _UNCHANGED_SHARE) / 2])
    outlines = (
        np.roll(tumor, (1, -1), axis=(1, 2)),
        np.where(field > high, grown, np.where(field < low, shrunk, tumor)),
        np.where(field < low, grown, np.where(field > high, shrunk, tumor)),
    )
    return tuple(regions_around(outline, grid, prepared.imaged, settings) for outline in outlines)
