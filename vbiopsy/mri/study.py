"""A DCE study in memory."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from vbiopsy.core.errors import InputError
from vbiopsy.mri.forms import Qform
from vbiopsy.mri.grid import Grid, Orientation


@dataclass(frozen=True, eq=False)
class Study:
    voxels: tuple[np.ndarray, ...]
    """One array a phase, pre-contrast first, on `grid`. They keep the file's number type and are not to be changed."""
    file_grid: Grid
    """The grid of the user's own pre-contrast image, on which masks are written."""
    post_index: int = 1
    times_s: tuple[float, ...] | None = None
    """Seconds from the injection to each phase, where known; 0 for the pre-contrast one."""
    notes: tuple[str, ...] = ()
    """What was chosen in reading the study, and why. They hold no text from any header."""
    gaps: np.ndarray | None = None
    """Where some phase had no value, if anywhere. Those voxels are filled in so that they do not enhance."""
    qforms: tuple[Qform, ...] = ()
    """Those that disagree with their phase's sform, which is `file_grid`."""

    @classmethod
    def from_images(cls, images: Sequence[sitk.Image], times_s: Sequence[float] | None = None) -> "Study":
        """A study from phases that share one grid, in any orientation."""
        grid = Grid.of(images[0])
        if len(images) < 2 or not all(grid.matches(Grid.of(image)) for image in images):
            raise InputError("a study needs a pre-contrast phase and at least one after it, all on one grid")
        voxels = tuple(Orientation.of(grid).apply(sitk.GetArrayFromImage(image)) for image in images)
        return cls(voxels, grid, times_s=None if times_s is None else tuple(times_s))

    @property
    def grid(self) -> Grid:
        return self.file_grid.upright

    @property
    def qform(self) -> Qform | None:
        """The one that files written on `file_grid` carry."""
        return self.qforms[0] if self.qforms else None

    @property
    def has_later_phase(self) -> bool:
        """Than `post`. Without one, nothing shows whether enhancement washes out or goes on rising."""
        return self.post_index < len(self.voxels) - 1

    def phase(self, index: int) -> sitk.Image:
        """A float32 copy of one phase, made at each call."""
        return self.grid.image(np.ascontiguousarray(self.voxels[index], dtype=np.float32))

    @property
    def pre(self) -> sitk.Image:
        return self.phase(0)

    @property
    def post(self) -> sitk.Image:
        return self.phase(self.post_index)
