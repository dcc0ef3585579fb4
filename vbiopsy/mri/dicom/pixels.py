"""The voxels of DICOM volumes."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

import numpy as np
from pydicom.pixels import pixel_array

from vbiopsy.core.errors import InputError
from vbiopsy.mri.dicom.dataset import discreetly, read_dataset
from vbiopsy.mri.dicom.series import Volume
from vbiopsy.mri.stack import Stack

_NO_PHILIPS_SLOPE = "Philips' scale slope is missing, as after de-identification, so the series may differ in scale"


def stacks_of(volumes: Sequence[Volume]) -> tuple[Stack, ...]:
    """Philips scales each series' displayed values anew; dividing by its private slope makes them comparable."""
    frames = [frame for volume in volumes for frame in volume.frames]
    lacking = [frame for frame in frames if not frame.philips_slope]
    series = {frame.series_uid for frame in frames}
    if 0 < len(lacking) < len(frames) and len(series) > 1:
        raise InputError(
            f"series {lacking[0].series_number} lacks Philips' scale slope (2005,100E), which other images have, so "
            "the phases cannot be brought to one scale; export them all again with their private tags"
        )
    one_series_holds_all = len(series) == 1 and len(volumes) > 1
    unscaled = any(frame.philips for frame in lacking) and not one_series_holds_all
    notes = (_NO_PHILIPS_SLOPE,) if unscaled else ()
    return tuple(
        Stack(volume.grid, 1, partial(_read, volume, not lacking), notes=notes, frames=volume.frames)
        for volume in volumes
    )


def _read(volume: Volume, philips: bool) -> Iterator[np.ndarray]:
    number = volume.frames[0].series_number
    with discreetly(f"an image of series {number} is cut short, or its pixels cannot be decoded; export it again"):
        voxels = _decode(volume, philips)
    yield voxels


def _decode(volume: Volume, philips: bool) -> np.ndarray:
    scaled = philips or any((frame.slope, frame.intercept) != (1, 0) for frame in volume.frames)
    voxels = np.empty(0)
    opened = lru_cache(1)(partial(read_dataset, pixels=True))  # an enhanced file holds many frames
    for depth, frame in enumerate(volume.frames):
        pixels = pixel_array(opened(frame.path), index=frame.index)
        if depth == 0:
            voxels = np.empty(volume.grid.shape, np.float32 if scaled else pixels.dtype.newbyteorder("="))
        if scaled:
            pixels = pixels * frame.slope + frame.intercept
        voxels[depth] = pixels / (frame.slope * frame.philips_slope) if philips and frame.philips_slope else pixels
    return voxels
