"""Reading masks onto a study's grid, and writing them back on the user's."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from vbiopsy.core.errors import InputError
from vbiopsy.mri.dicom.masks import read_dicom_mask
from vbiopsy.mri.files import is_image_file, open_image_file
from vbiopsy.mri.forms import Qform, place_mask
from vbiopsy.mri.grid import Grid, Orientation, bounds
from vbiopsy.mri.inverse_masks import zero_is_tumor
from vbiopsy.mri.labels import EMPTY_MASK, NeedsLabel, choose_labels
from vbiopsy.mri.nifti import write_nifti
from vbiopsy.mri.slicer import read_layers, segments_of
from vbiopsy.mri.stack import Stack, about
from vbiopsy.mri.study import Study

MIN_SHARE_INSIDE = 0.95
"""How much of a tumor mask must lie inside the image."""
_LABEL_DECIMALS = 3
_POINTS_TESTED = 20_000


def read_mask(path: Path, study: Study, label: str | None = None) -> sitk.Image:
    """The tumor as 0 and 1 on the study's grid, aligned in physical space."""
    with about("mask", path):
        return study.grid.image(_align(*_read_for(study, path, label), study.grid, MIN_SHARE_INSIDE))


def read_box(path: Path, study: Study) -> sitk.Image:
    """Like `read_mask`, for the region to search, which may reach beyond the image."""
    with about("box", path), _without_label():
        return study.grid.image(_align(*_read_for(study, path, None), study.grid, 0.0))


def check_mask(column: str, path: Path, grid: Grid, qforms: Sequence[Qform], label: str | None) -> None:
    """Raise what `read_mask` or `read_box` would: for a plain image file, as far as its header tells."""
    with about(column, path), _without_label() if column == "box" else nullcontext():
        stack = open_image_file(path) if is_image_file(path) else None
        if stack is None or segments_of(stack.fields):
            _align(*_read(path, grid, qforms, label), grid, MIN_SHARE_INSIDE if column == "mask" else 0.0)
            return
        own = place_mask(stack.grid, stack.qform, grid, qforms)
        if not grid.crop(grid.window_around(own)).size:
            raise _outside("the mask", own, grid)


def write_mask(mask: sitk.Image, study: Study, path: Path) -> None:
    """Write a NIfTI file that has the shape and orientation of the user's own pre-contrast image."""
    tumor, stored = mask_voxels(mask, study), np.zeros(study.file_grid.shape, np.uint8)
    window = bounds(tumor)
    Orientation.of(study.file_grid).apply(stored)[window] = tumor[window]
    write_nifti(stored, study.file_grid, path, study.qform)


def mask_voxels(mask: sitk.Image, study: Study) -> np.ndarray:
    """A mask in memory as booleans on the study's grid."""
    tumor = sitk.GetArrayViewFromImage(mask) != 0
    if not tumor.any():
        raise InputError(EMPTY_MASK)
    if study.grid.matches(Grid.of(mask)):
        return tumor
    return _align(tumor, Grid.of(mask), study.grid, MIN_SHARE_INSIDE).view(bool)


@contextmanager
def _without_label() -> Iterator[None]:
    try:
        yield
    except NeedsLabel as error:
        raise InputError(
            f"{error.cause}; a box is one plain region: save the region to search as 1 and the rest as 0, "
            "or move the file to the `mask` column if it marks the tumor"
        ) from error


def _read_for(study: Study, path: Path, label: str | None) -> tuple[np.ndarray, Grid]:
    return _read(path, study.file_grid, study.qforms, label, (len(study.voxels), study.post_index))


def _read(
    path: Path, image: Grid, qforms: Sequence[Qform], label: str | None, phases: tuple[int, int] = (0, 0)
) -> tuple[np.ndarray, Grid]:
    """`image` is the grid of the study's files. `phases` is their number, and which of them is `post`."""
    if not is_image_file(path):
        tumor, own = read_dicom_mask(path, image.upright, label)
        return tumor, place_mask(own, None, image, qforms)
    stack = open_image_file(path)
    own = place_mask(stack.grid, stack.qform, image, qforms)
    segments = segments_of(stack.fields)
    if segments and stack.count > 1:
        return read_layers(stack, segments, label), own
    phase_count, post_index = phases
    # The fourth axis of 3D Slicer's segmentations holds layers, not phases.
    by_phase = stack.count == phase_count and not path.name.lower().endswith(".seg.nrrd")
    voxels = _one_volume(stack, post_index if by_phase else None)
    if not segments and zero_is_tumor(voxels, label):
        return voxels == 0, own
    window = bounds(voxels) if voxels.any() else tuple(slice(0, 1) for _ in range(3))
    values = voxels[window].round(_LABEL_DECIMALS)
    levels = np.unique(values)
    if values.size == voxels.size and 0 not in levels and len(levels) > 1 and not segments:
        levels = levels[1:]  # with no zero anywhere, the lowest value is the background
    names = {segment.value: segment.name for segment in segments}
    return np.isin(values, _tumor_levels(levels[levels != 0], names, label)), own.crop(window)


def _one_volume(stack: Stack, post_index: int | None) -> np.ndarray:
    """Of a 4-D mask: the only thing drawn, or else what was drawn on `post`."""
    chosen, on_post, differ = None, False, False
    for index, voxels in enumerate(stack.read()):
        if voxels.dtype.kind == "f":
            voxels[np.isnan(voxels)] = 0
        if chosen is None or not chosen.any():
            chosen, on_post = voxels, index == post_index
        elif voxels.any():
            differ |= not np.array_equal(voxels, chosen)
            if index == post_index:
                chosen, on_post = voxels, True
    if chosen is None or (differ and not on_post):
        raise InputError(f"it holds {stack.count} volumes that differ; save the tumor's as a 3-D file")
    return chosen


def _tumor_levels(levels: np.ndarray, names: Mapping[int, str], label: str | None) -> np.ndarray | list[int]:
    if len(levels) == 1 and label is None:
        return levels
    if not np.isfinite(levels).all() or (levels != levels.round()).any():
        raise InputError(
            f"it holds {len(levels)} values from {levels[0]:g} to {levels[-1]:g}, not all whole, so it is a "
            "probability map or an image; threshold it, and save it as 0 and 1"
        )
    return choose_labels({int(level): names.get(int(level), "") for level in levels}, label)


def _align(tumor: np.ndarray, own: Grid, grid: Grid, min_share_inside: float) -> np.ndarray:
    if not tumor.any():
        raise InputError(EMPTY_MASK)
    window = bounds(tumor)
    tumor, own = tumor[window], own.crop(window)
    filled = np.flatnonzero(tumor)
    sample = np.column_stack(np.unravel_index(filled[:: len(filled) // _POINTS_TESTED + 1], tumor.shape))
    inside = grid.contains(own.points(sample)).mean()
    if inside == 0 or inside < min_share_inside:
        raise _outside(f"{1 - inside:.0%} of the mask" if inside else "the mask", own, grid)
    aligned, target = np.zeros(grid.shape, np.uint8), grid.window_around(own)
    aligned[target] = grid.crop(target).resample(own.image(tumor.astype(np.uint8)), sitk.sitkNearestNeighbor)
    if not aligned[target].any():
        raise InputError("the mask is smaller than one voxel of the image; check that it was drawn on this series")
    return aligned


def _outside(what: str, own: Grid, grid: Grid) -> InputError:
    return InputError(
        f"{what} lies outside the image (mask {own.extent}, image {grid.extent}); "
        "check that it was drawn on this series"
    )
