"""NIfTI files. nibabel reads the header; ISA-L inflates the voxels, faster than zlib and with the checksum tested."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib
from nibabel.spatialimages import HeaderDataError

from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_file
from vbiopsy.mri.forms import SAME_PLACE_MM, Qform
from vbiopsy.mri.grid import Grid
from vbiopsy.mri.stack import Stack

_RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])
_MM_BY_UNIT_CODE = {1: 1000.0, 3: 0.001}
_CHUNK_BYTES = 2**20
_DAMAGED = "the file is cut short or damaged; copy it again"
_QUIET = logging.Logger("nibabel's repairs", level=logging.CRITICAL + 1)


def open_nifti(path: Path) -> Stack:
    header = _read_header(path)
    lengths = (*header.get_data_shape(), 1, 1)
    repeats = [length for length in lengths[3:] if length != 1]
    if len(repeats) > 1 or header.get_data_dtype().kind not in "uif":
        raise InputError(
            f"it holds {header.get_value_label('datatype')} values in the shape {header.get_data_shape()}; "
            "give magnitude images with three axes, and at most one more for the phase"
        )
    shape = lengths[2::-1]
    grid = Grid.checked(shape, *_origin_and_steps(header.get_best_affine(), header))
    count = repeats[0] if repeats else 1
    qform = _disagreeing_qform(header, grid)
    notes = ("the NIfTI header's sform and qform disagree, and the sform was taken",) if qform else ()
    stack = Stack(grid, count, partial(_read_volumes, path, header, grid.shape, count), qform, notes=notes)
    _require_length(path, header.get_data_offset() + count * grid.size * header.get_data_dtype().itemsize)
    return stack


def write_nifti(voxels: np.ndarray, grid: Grid, path: Path, qform: Qform | None = None) -> None:
    """With its image's `qform`, the file lies on that image in every program, whichever form that follows."""
    image = nib.Nifti1Image(voxels.T, ras_affine(grid))
    image.set_sform(ras_affine(grid), code=qform.sform_code if qform else "scanner")
    image.set_qform(ras_affine(qform.grid if qform else grid), code="scanner")
    image.header.set_xyzt_units("mm")
    with atomic_file(path) as temporary:
        temporary.write_bytes(igzip.compress(image.to_bytes(), mtime=0) if _is_gzip(path) else image.to_bytes())


def ras_affine(grid: Grid) -> np.ndarray:
    affine = np.eye(4)
    affine[:3] = (np.vstack([grid.steps[::-1], grid.origin]) * _RAS_TO_LPS).T
    return affine


def _origin_and_steps(affine: np.ndarray, header: nib.Nifti1Header) -> tuple[np.ndarray, np.ndarray]:
    columns = affine[:3].T * _RAS_TO_LPS * _MM_BY_UNIT_CODE.get(int(header["xyzt_units"]) % 8, 1.0)
    return columns[3], columns[2::-1]


def _disagreeing_qform(header: nib.Nifti1Header, grid: Grid) -> Qform | None:
    if not (header["sform_code"] and header["qform_code"]):
        return None
    try:
        other = Grid(grid.shape, *_origin_and_steps(header.get_qform(), header))
    except (HeaderDataError, ValueError):
        return None  # it describes no place at all
    apart_mm = grid.apart_mm(other)
    return Qform(other, apart_mm, int(header["sform_code"])) if apart_mm > SAME_PLACE_MM else None


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def _stream(path: Path) -> Iterator[BinaryIO]:
    try:
        with igzip.open(path) if _is_gzip(path) else path.open("rb") as stream:
            yield stream
    except (EOFError, igzip.BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
        raise InputError(_DAMAGED) from error


def _read_header(path: Path) -> nib.Nifti1Header:
    with _stream(path) as stream:
        block = stream.read(nib.Nifti2Header.sizeof_hdr)
    kind = next((kind for kind in (nib.Nifti1Header, nib.Nifti2Header) if kind.may_contain_header(block)), None)
    if kind is None:
        raise InputError("it does not begin with a NIfTI header; check the path, or copy the file again")
    header = kind(block[: kind.sizeof_hdr], check=False)
    # Tested before nibabel's repairs, which would make up a spacing of 1 mm.
    if not (0 < header["sform_code"] <= 5 or (0 < header["qform_code"] <= 5 and header["pixdim"][1:4].all())):
        raise InputError("its header gives no position or voxel size (no sform or qform); convert it from DICOM again")
    try:
        header.check_fix(logger=_QUIET)
        header.set_data_offset(max(header.get_data_offset(), kind.single_vox_offset))
        header.get_best_affine(), header.get_slope_inter()
    except (HeaderDataError, ValueError, OverflowError) as error:
        raise InputError(f"its NIfTI header is damaged ({error}); convert it from DICOM again") from error
    return header


def _require_length(path: Path, expected: int) -> None:
    """Find a file that was cut short, as a rule without inflating it: gzip's last four bytes give the length."""
    if _is_gzip(path):
        with path.open("rb") as file:
            file.seek(-4, os.SEEK_END)
            if int.from_bytes(file.read(), "little") == expected % 2**32:
                return
    with _stream(path) as stream:
        stream.seek(expected - 1)
        if not stream.read(1):
            raise InputError(_DAMAGED)
        stream.read(1)  # reaching the end tests gzip's checksum


def _read_volumes(path: Path, header: nib.Nifti1Header, shape: tuple[int, ...], count: int) -> Iterator[np.ndarray]:
    with _stream(path) as stream:
        stream.seek(header.get_data_offset())
        for _ in range(count):
            yield _read_volume(stream, header, shape)
        stream.read(1)


def _read_volume(stream: BinaryIO, header: nib.Nifti1Header, shape: tuple[int, ...]) -> np.ndarray:
    stored = header.get_data_dtype()
    slope, intercept = header.get_slope_inter()
    scaled = slope is not None and (slope, intercept) != (1, 0)
    voxels = np.empty(shape, np.float32 if scaled or stored.kind == "f" else stored.newbyteorder("="))
    for part in np.array_split(voxels.reshape(-1), voxels.nbytes // _CHUNK_BYTES + 1):
        data = stream.read(part.size * stored.itemsize)
        if len(data) < part.size * stored.itemsize:
            raise InputError(_DAMAGED)
        values = np.frombuffer(data, stored)
        part[:] = values * np.float64(slope) + intercept if scaled else values
    return voxels
