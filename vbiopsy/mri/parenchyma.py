"""The fibroglandular tissue near a tumor, found from intensities alone, so that it needs no network."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu

from vbiopsy.mri.grid import Window, bounds, widen
from vbiopsy.mri.intensity import tissue_threshold
from vbiopsy.mri.study import Study

DISTANCE_MM = (10.0, 40.0)
"""From the tumor. Nearer tissue enhances with it."""
SKIN_MM = 5.0
MIN_PARENCHYMA_MM3 = 1000.0

_SAMPLE_MM = 2.0
_SMOOTHING_MM = 1.5


@dataclass(frozen=True, eq=False)
class Parenchyma:
    window: Window
    """Of the study's grid, in steps of about 2 mm."""
    found: np.ndarray
    percent: np.ndarray
    """The early enhancement of each voxel of the window."""


def background_enhancement_percent(study: Study, tumor: np.ndarray) -> float:
    """The median, which vessels and foci do not move. NaN where too little parenchyma is in view."""
    parenchyma = find_parenchyma(study, tumor)
    return float(np.median(parenchyma.percent[parenchyma.found])) if parenchyma else float("nan")


def find_parenchyma(study: Study, tumor: np.ndarray) -> Parenchyma | None:
    steps = np.maximum(np.round(_SAMPLE_MM / study.grid.spacing), 1).astype(int)
    spacing = steps * study.grid.spacing
    around = _around(study, tumor)
    window = tuple(slice(part.start, part.stop, int(step)) for part, step in zip(around, steps, strict=True))
    sampled = tuple(slice(None, None, int(step)) for step in steps)
    pre, post = (
        ndimage.uniform_filter(study.voxels[index][around].astype(np.float32), steps)[sampled]
        for index in (0, study.post_index)
    )
    distance_mm = ndimage.distance_transform_edt(~ndimage.maximum_filter(tumor[around], steps)[sampled], spacing)

    # Suppressed fat is as dark as air, so the body is whatever lies behind the first tissue, seen from the front.
    body = np.logical_or.accumulate(ndimage.uniform_filter(pre, 3) > tissue_threshold(study), axis=1)
    deep = ndimage.minimum_filter(body, 2 * np.ceil(SKIN_MM / spacing).astype(int) + 1)
    candidates = deep & (pre > 0) & (DISTANCE_MM[0] <= distance_mm) & (distance_mm <= DISTANCE_MM[1])
    if study.gaps is not None:
        candidates &= ~study.gaps[window]
    least = MIN_PARENCHYMA_MM3 / spacing.prod()
    if np.count_nonzero(candidates) < least:
        return None

    # Parenchyma is brighter than suppressed fat and darker than plain fat, but always like the unenhanced tumor.
    fine = ndimage.gaussian_filter(pre, _SMOOTHING_MM / spacing)
    bright = fine > threshold_otsu(fine[candidates])
    kinds = [kind for kind in (candidates & bright, candidates & ~bright) if kind.any()]
    tumor_level = np.median(study.voxels[0][around][tumor[around]])
    found = min(kinds, key=lambda kind: abs(np.median(pre[kind]) - tumor_level))
    percent = 100 * (post - pre) / np.where(pre > 0, pre, np.inf)
    return Parenchyma(window, found, percent) if np.count_nonzero(found) >= least else None


def _around(study: Study, tumor: np.ndarray) -> Window:
    """From the front of the image back to the tumor's middle, which leaves out the muscle and the heart behind it."""
    own = bounds(tumor)
    heights, _, sides = widen(own, (DISTANCE_MM[1] + SKIN_MM) / study.grid.spacing, tumor.shape)
    return heights, slice(0, (own[1].start + own[1].stop) // 2 + 1), sides
