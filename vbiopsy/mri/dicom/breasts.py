"""Studies that scan each breast as a slab of its own. The two are joined, since the tumor may be in either."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import SimpleITK as sitk

from vbiopsy.core.errors import InputError
from vbiopsy.mri.dicom.series import Series
from vbiopsy.mri.grid import Grid, Window
from vbiopsy.mri.stack import Stack

JOINED = "each breast has slices of its own; they were joined, with no signal between them"


def of_other_breasts(one: Series, other: Series) -> bool:
    """Whether they lie on either side of the midline, and share less than half of the narrower one."""
    if one.first.plane is None or other.first.plane is None:
        return False
    right, left = sorted([one.across_mm, other.across_mm], key=np.mean)
    narrower_mm = min(np.ptp(right), np.ptp(left))
    return bool(np.mean(right) < 0 < np.mean(left) and right[1] - left[0] < narrower_mm / 2)


def by_breast(several: Sequence[Series]) -> list[list[Series]]:
    """One list, or one for each breast."""
    others = [series for series in several if of_other_breasts(series, several[0])]
    return [[series for series in several if series not in others], others] if others else [list(several)]


def join_breasts(first: Sequence[Stack], second: Sequence[Stack]) -> tuple[Stack, ...]:
    """Phase by phase. The first breast keeps its grid; the second is resampled onto it, by nearest neighbor."""
    if len(first) != len(second):
        raise InputError(
            f"one breast has {len(first)} phases and the other {len(second)}; give the numbers of the series of the "
            "breast with the tumor, pre-contrast first, in a `series` column of the cohort table"
        )
    return tuple(map(_joined, first, second))


def _joined(first: Stack, second: Stack) -> Stack:
    ends = np.array([np.zeros(3), np.array(second.grid.shape) - 1])
    corners = np.stack(np.meshgrid(*ends.T), axis=-1).reshape(-1, 3)
    reached = np.rint(first.grid.indices(second.grid.points(corners))).astype(int)
    starts = np.minimum(reached.min(axis=0), 0)
    stops = np.maximum(reached.max(axis=0) + 1, first.grid.shape)
    grid = Grid.checked(tuple((stops - starts).tolist()), first.grid.points(starts), first.grid.steps)
    window = tuple(map(slice, -starts, first.grid.shape - starts))
    return Stack(grid, 1, partial(_read, first, second, grid, window), notes=(*first.notes, JOINED))


def _read(first: Stack, second: Stack, grid: Grid, window: Window) -> Iterator[np.ndarray]:
    [kept] = first.read()
    [moved] = second.read()
    image = second.grid.image(moved.astype(np.result_type(kept, moved)))
    voxels = grid.resample(image, sitk.sitkNearestNeighbor)
    voxels[window] = kept
    yield voxels
