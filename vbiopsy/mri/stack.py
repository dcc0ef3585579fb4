"""Volumes whose header has been read, and whose voxels have not."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from vbiopsy.core.errors import InputError, naming
from vbiopsy.mri.dicom.frames import Frame
from vbiopsy.mri.forms import Qform
from vbiopsy.mri.grid import Grid

MAX_PHASES = 200
MAX_STUDY_VOXELS = 2**31


@dataclass(frozen=True)
class Stack:
    """One or more volumes on one grid."""

    grid: Grid
    count: int
    read: Callable[[], Iterator[np.ndarray]]
    """Yields one volume at a time, as stored, so that the whole stack need not fit in memory."""
    qform: Qform | None = None
    fields: Mapping[str, str] = field(default_factory=dict)
    """The text entries of an NRRD or MetaImage header."""
    notes: tuple[str, ...] = ()
    frames: tuple[Frame, ...] = field(default=(), repr=False)
    """Of a DICOM volume: its slices, in the order of `grid`."""

    def __post_init__(self) -> None:
        require_within_limits(self.count, self.count * self.grid.size)


def require_within_limits(phases: int, voxels: int) -> None:
    if not 1 <= phases <= MAX_PHASES or voxels > MAX_STUDY_VOXELS:
        raise InputError(
            f"it holds {phases} volumes with {voxels:,} voxels, and the limit is {MAX_PHASES} volumes with "
            f"{MAX_STUDY_VOXELS:,}; keep fewer phases, or crop them to the breasts"
        )


@contextmanager
def about(column: str, path: Path) -> Iterator[None]:
    """Say which cell of the cohort table an error is about."""
    try:
        with naming(f"{column} ({path})"):
            yield
    except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise InputError(f"{column} ({path}): {error.strerror}; check the path and its permissions") from error
