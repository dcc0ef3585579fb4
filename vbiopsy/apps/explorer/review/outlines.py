"""A mask or a lesion, kept as the small box that holds it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from vbiopsy.core.errors import InputError
from vbiopsy.mri.grid import Window, bounds
from vbiopsy.mri.intensity import enhancement_percent
from vbiopsy.mri.study import Study


@dataclass(frozen=True)
class OutlineFacts:
    id: str
    volume_ml: float
    span_mm: float
    center: list[int]
    """A voxel of it."""
    enhancement_percent: list[float]


@dataclass(frozen=True, eq=False)
class Outline:
    study: Study
    window: Window
    inside: np.ndarray

    @classmethod
    def of(cls, mask: np.ndarray, study: Study) -> Self:
        if not mask.any():
            raise InputError("the stored mask is empty; take back its choice, or repeat the command")
        window = bounds(mask)
        return cls(study, window, mask[window] != 0)

    @classmethod
    def each_of(cls, labels: np.ndarray, study: Study) -> list[Self]:
        windows = enumerate(ndimage.find_objects(labels), start=1)
        return [cls(study, window, labels[window] == label) for label, window in windows if window]

    @cached_property
    def id(self) -> str:
        """Made from the voxels, so that a page can never name one outline and be given another."""
        corners = [(part.start, part.stop) for part in self.window]
        return hashlib.sha256(repr(corners).encode() + self.inside.tobytes()).hexdigest()[:16]

    @cached_property
    def facts(self) -> OutlineFacts:
        grid = self.study.grid
        voxels = np.argwhere(self.inside)
        central = voxels[np.linalg.norm((voxels - voxels.mean(axis=0)) * grid.spacing, axis=1).argmin()]
        return OutlineFacts(
            id=self.id,
            volume_ml=len(voxels) * grid.voxel_mm3 / 1000,
            span_mm=float((grid.spacing * self.inside.shape).max()),
            center=(central + [part.start for part in self.window]).tolist(),
            enhancement_percent=enhancement_percent(self._cropped_study(), self.inside).tolist(),
        )

    def whole(self) -> np.ndarray:
        mask = np.zeros(self.study.grid.shape, np.uint8)
        mask[self.window] = self.inside
        return mask

    def mark(self, plane: np.ndarray, flag: int, axis: int, index: int | None) -> None:
        """Set the flag's bit where this crosses that slice or, without an index, where it casts its shadow."""
        along = self.window[axis]
        if index is None:
            section = self.inside.any(axis=axis)
        elif along.start <= index < along.stop:
            section = self.inside.take(index - along.start, axis=axis)
        else:
            return
        plane[self.window[:axis] + self.window[axis + 1 :]][section] |= flag

    def _cropped_study(self) -> Study:
        return Study(tuple(phase[self.window] for phase in self.study.voxels), self.study.grid.crop(self.window))
