"""Whether a mask could be a tumor's: by its size, its enhancement, and how well it fits what enhances."""

import numpy as np
from scipy import ndimage

from vbiopsy.mri.grid import AXIS_NAMES, bounds, widen
from vbiopsy.mri.intensity import enhancement_percent
from vbiopsy.mri.study import Study

NO_ENHANCEMENT_PERCENT = 15.0
WEAK_ENHANCEMENT_PERCENT = 30.0
MAX_ENHANCEMENT_PERCENT = 500.0
SPECK_MM3 = 50.0
LARGE_MM3 = 100_000.0
MAX_VOLUME_MM3 = 500_000.0
MAX_SPAN_MM = 150.0
SURROUNDINGS_MM = 4.0
MIN_FIT = 0.6
"""The fit is the chance that a voxel of the mask gains more signal than one around it: 0.5 for a mask put anywhere."""

_GOOD_FIT = 0.8
_LEAST_BETTER_FIT = 0.03
_MIRRORS = ((0,), (1,), (2,), (1, 2))
"""Each axis, and the two in which RAS and LPS coordinates differ."""
_VOXELS_TESTED = 20_000

Points = tuple[np.ndarray, ...]


def mask_doubts(study: Study, tumor: np.ndarray, *, own: bool = False) -> list[str]:
    """A person's `own` mask may be of a treated or far-flung tumor. A segmenter's cannot have been mirrored."""
    inside = tumor[bounds(tumor)]
    volume_mm3 = int(np.count_nonzero(inside)) * study.grid.voxel_mm3
    span_mm = (study.grid.spacing * inside.shape).max()
    percent = enhancement_percent(study, tumor)[study.post_index]
    lenient = own and volume_mm3 < LARGE_MM3  # what is large and weak is more likely the whole breast
    weak = percent < (NO_ENHANCEMENT_PERCENT if lenient else WEAK_ENHANCEMENT_PERCENT)
    fit, mirror = _placement(study, tumor, may_be_mirrored=own and volume_mm3 >= SPECK_MM3)
    tests = {
        f"the mask enhances by only {percent:z.0f}%": weak,
        f"the mask enhances by {percent:.0f}%, more than tumors do": percent > MAX_ENHANCEMENT_PERCENT,
        f"the mask fits the enhancement better when mirrored {mirror}": bool(mirror),
        "the mask enhances hardly more than what surrounds it": fit < MIN_FIT and not weak and not mirror,
        f"the mask fills {volume_mm3 / 1000:,.0f} mL": volume_mm3 > MAX_VOLUME_MM3,
        f"the mask spans {span_mm:.0f} mm": span_mm > MAX_SPAN_MM and not own,
    }
    return [doubt for doubt, applies in tests.items() if applies]


def _placement(study: Study, tumor: np.ndarray, *, may_be_mirrored: bool) -> tuple[float, str]:
    """The mask's fit, and in words the mirroring under which it fits clearly better, if there is one."""
    inside, around = _points(study, tumor)
    if not around[0].size:
        return 1.0, ""
    fit = _fit(study, inside, around, ())
    if not may_be_mirrored:
        return fit, ""
    mirrored = {axes: _fit(study, inside, around, axes) for axes in _MIRRORS}
    best = max(mirrored, key=mirrored.__getitem__)
    # Near the middle of the image, a mirrored mask still covers much of the tumor. Turning it back halves the misfit.
    if mirrored[best] > max((1 + fit) / 2, fit + _LEAST_BETTER_FIT, _GOOD_FIT):
        return fit, " and ".join(AXIS_NAMES[axis] for axis in best)
    return fit, ""


def _points(study: Study, tumor: np.ndarray) -> tuple[Points, Points]:
    """Voxels of the mask, and voxels around it."""
    reach = np.ceil(SURROUNDINGS_MM / study.grid.spacing).astype(int)
    window = widen(bounds(tumor), reach, tumor.shape)
    inside = tumor[window]
    around = ndimage.maximum_filter(inside, 2 * reach + 1) & ~inside

    def some_of(region: np.ndarray) -> Points:
        filled = np.flatnonzero(region)
        indices = np.unravel_index(filled[:: len(filled) // _VOXELS_TESTED + 1], region.shape)
        return tuple(along + part.start for along, part in zip(indices, window, strict=True))

    return some_of(inside), some_of(around)


def _fit(study: Study, inside: Points, around: Points, mirror: tuple[int, ...]) -> float:
    pre = np.flip(study.voxels[0], mirror)
    post = np.flip(study.voxels[study.post_index], mirror)
    gained = post[inside].astype(np.float64) - pre[inside]
    gained_around = np.sort(post[around].astype(np.float64) - pre[around])
    below = np.searchsorted(gained_around, gained, "left") + np.searchsorted(gained_around, gained, "right")
    return float(below.mean() / 2 / len(gained_around))
