"""The voxels of DICOM volumes."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.pixels import pixel_array

from vbiopsy.mri.dicom.dataset import discreetly, read_dataset
from vbiopsy.mri.dicom.series import Volume
from vbiopsy.mri.stack import Stack


def stacks_of(volumes: Sequence[Volume]) -> tuple[Stack, ...]:
    # Philips scales each series' displayed values anew; dividing by its private slope makes them comparable.
    frames = [frame for volume in volumes for frame in volume.frames]
    philips = all(frame.philips_slope for frame in frames)
    return tuple(Stack(volume.grid, 1, partial(_read, volume, philips)) for volume in volumes)


def _read(volume: Volume, philips: bool) -> Iterator[np.ndarray]:
    number = volume.frames[0].series_number
    with discreetly(f"an image of series {number} is cut short, or its pixels cannot be decoded; export it again"):
        voxels = _decode(volume, philips)
    yield voxels


def _decode(volume: Volume, philips: bool) -> np.ndarray:
    scaled = philips or any((frame.slope, frame.intercept) != (1, 0) for frame in volume.frames)
    voxels = np.empty(0)
    opened: tuple[Path, Dataset] | None = None
    for depth, frame in enumerate(volume.frames):
        if opened is None or opened[0] != frame.path:
            opened = frame.path, read_dataset(frame.path, pixels=True)
        pixels = pixel_array(opened[1], index=frame.index)
        if depth == 0:
            voxels = np.empty(volume.grid.shape, np.float32 if scaled else pixels.dtype.newbyteorder("="))
        if scaled:
            pixels = pixels * frame.slope + frame.intercept
        voxels[depth] = pixels / (frame.slope * frame.philips_slope) if philips and frame.philips_slope else pixels
    return voxels
