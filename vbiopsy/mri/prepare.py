"""From a study and its mask to the maps and regions on which radiomics are computed."""

import math
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from vbiopsy.core.errors import InputError
from vbiopsy.mri.grid import Grid, Window, bounds
from vbiopsy.mri.intensity import require_tumor_enhancement, tissue_level
from vbiopsy.mri.masks import mask_voxels
from vbiopsy.mri.resample import Resampler
from vbiopsy.mri.settings import MriSettings
from vbiopsy.mri.study import Study

TISSUE_INTENSITY = 100.0
"""The mean of pre-contrast tissue, after scaling."""
MAX_REGION_VOXELS = 2**24
"""Voxels in the box around the regions: a cube of 256 mm at 1 mm."""

_PERTURBATION_VOXELS = 1
_DECIMALS = 6
_MAX_GAP_WEIGHT = 0.05


@dataclass(frozen=True, eq=False)
class Prepared:
    """Images on one grid of cubic voxels, cropped to the regions and the margin that wavelets need."""

    maps: dict[str, sitk.Image]
    """`pre`, `post`, `sub` and `pe`, as float64."""
    regions: dict[str, sitk.Image]
    """`tumor`, `eroded`, `dilated` and `rim`, as 0 and 1. Only `tumor` and `dilated` are sure to hold a voxel."""
    imaged: Window
    """The part that lies inside the scan. Beyond it the maps are mirrored, and no region reaches there."""


def prepare(study: Study, mask: sitk.Image, settings: MriSettings, filter_voxels: int = 3) -> Prepared:
    """`filter_voxels` is how far the radiomics filters read beyond a region: 3 for one level of coif1."""
    drawn = mask_voxels(mask, study)
    margin = int(np.ceil(settings.margin_mm / settings.spacing_mm)) + filter_voxels + _PERTURBATION_VOXELS
    resampler = Resampler.around(bounds(drawn), study.grid, settings.spacing_mm, margin)
    grid = resampler.grid
    if grid.size > MAX_REGION_VOXELS:
        raise InputError(
            f"the mask spans {grid.extent}, which is {grid.size:,} voxels of {settings.spacing_mm:g} mm, and the "
            f"limit is {MAX_REGION_VOXELS:,}; check that it marks the tumor alone"
        )
    tumor = resampler.nearest(drawn)
    if not tumor.any():  # a speck can fall between the new voxels
        center = grid.indices(study.grid.points(np.argwhere(drawn)[0])).round().astype(int)
        tumor[tuple(np.clip(center, *np.transpose([(part.start, part.stop - 1) for part in resampler.imaged])))] = True
    regions = regions_around(tumor, grid, resampler.imaged, settings)
    if study.gaps is not None:
        _require_covered(study.gaps, drawn, regions["dilated"], resampler)
    maps = _maps(study, resampler, settings)
    if not maps["sub"].any():
        raise InputError("pre and post are the same image around the tumor; check the paths in the cohort table")
    require_tumor_enhancement(study, drawn)
    return Prepared({name: grid.image(values) for name, values in maps.items()}, regions, resampler.imaged)


def regions_around(tumor: np.ndarray, grid: Grid, imaged: Window, settings: MriSettings) -> dict[str, sitk.Image]:
    inside = np.zeros_like(tumor)
    inside[imaged] = True
    tumor = tumor & inside
    radius = settings.margin_mm / settings.spacing_mm
    eroded, dilated = ~_within(radius, ~tumor), _within(radius, tumor) & inside
    regions = {"tumor": tumor, "eroded": eroded, "dilated": dilated, "rim": dilated & ~tumor}
    return {name: grid.image(region.view(np.uint8)) for name, region in regions.items()}


def _within(radius: float, mask: np.ndarray) -> np.ndarray:
    """Dilation by an exact ball: squared distances, one axis at a time, which is far quicker than a distance map."""
    most = int(radius**2 + 1e-9)
    squared = ~mask * np.uint16(most + 1)
    for axis in range(3):
        before, after = np.moveaxis(squared.copy(), axis, 0), np.moveaxis(squared, axis, 0)
        for step in range(1, math.isqrt(most) + 1):
            np.minimum(after[step:], before[:-step] + step**2, out=after[step:])
            np.minimum(after[:-step], before[step:] + step**2, out=after[:-step])
    return squared <= most


def _maps(study: Study, resampler: Resampler, settings: MriSettings) -> dict[str, np.ndarray]:
    factor = TISSUE_INTENSITY / tissue_level(study)
    # Rounding removes the spline's ripple, which binning would turn into texture in a flat region.
    pre, post = ((resampler.spline(study.voxels[index]) * factor).round(_DECIMALS) for index in (0, study.post_index))
    sub = post - pre
    pe = 100 * sub / np.maximum(pre, settings.enhancement_floor * TISSUE_INTENSITY)
    return {"pre": pre, "post": post, "sub": sub, "pe": pe}


def _require_covered(gaps: np.ndarray, drawn: np.ndarray, dilated: sitk.Image, resampler: Resampler) -> None:
    weights = resampler.spline(gaps)[sitk.GetArrayViewFromImage(dilated) > 0]
    if gaps[drawn].any() or weights.max() > _MAX_GAP_WEIGHT:
        raise InputError(
            "a phase has no values in or beside the tumor (NaN, or beyond its field of view); "
            "give phases that all cover the tumor"
        )
