"""A study's phases and its subtraction, cut into planes. Axes are the upright grid's: superior, posterior, left."""

from dataclasses import dataclass

import numpy as np

from vbiopsy.core.errors import InputError
from vbiopsy.mri.intensity import sample
from vbiopsy.mri.phases import phase_name
from vbiopsy.mri.study import Study

SUBTRACTION = "sub"
_WHITE_PERCENTILE = 99.98


@dataclass(frozen=True)
class VolumeFacts:
    shape: tuple[int, ...]
    spacing_mm: list[float]
    phases: list[str]
    post: str
    times_s: tuple[float, ...] | None
    phase_white: float
    """One for all phases, so that brightening is seen as such."""
    subtraction_white: float
    projection_axis: int
    """The axis along which the scan is thinnest, and so hides least."""
    tilt_degrees: float


class Volumes:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._phases = {phase_name(index): voxels for index, voxels in enumerate(study.voxels)}
        self._projections: dict[tuple[str, int], np.ndarray] = {}
        grid = study.grid
        post = sample(study, study.post_index)
        cosines = np.diag(grid.steps[:, ::-1]) / grid.spacing
        self.facts = VolumeFacts(
            shape=grid.shape,
            spacing_mm=grid.spacing.tolist(),
            phases=list(self._phases),
            post=phase_name(study.post_index),
            times_s=study.times_s,
            phase_white=_white(post),
            subtraction_white=_white(post - sample(study, 0)),
            projection_axis=int((grid.spacing * grid.shape).argmin()),
            tilt_degrees=float(np.degrees(np.arccos(min(cosines.min(), 1)))),
        )

    def section(self, image: str, axis: int, index: int) -> np.ndarray:
        self.require_inside(axis, index)
        return self._values(image, (*[slice(None)] * axis, index))

    def projection(self, image: str, axis: int) -> np.ndarray:
        """The brightest voxel along each ray."""
        if (image, axis) not in self._projections:
            self._projections[image, axis] = self._project(image, axis)
        return self._projections[image, axis]

    def brightest(self, image: str, axis: int, voxel: tuple[int, int, int]) -> list[int]:
        """The voxel that the projection shows where the ray through this one meets it."""
        for each_axis, index in enumerate(voxel):
            self.require_inside(each_axis, index)
        ray = self._values(image, (*voxel[:axis], slice(None), *voxel[axis + 1 :]))
        return [*voxel[:axis], int(ray.argmax()), *voxel[axis + 1 :]]

    def require_inside(self, axis: int, index: int) -> None:
        if not 0 <= index < self.facts.shape[axis]:
            raise InputError(f"the study has no slice {index + 1} along axis {axis}; reload the page")

    def _project(self, image: str, axis: int) -> np.ndarray:
        """Plane by plane, so that the subtraction is never held whole."""
        planes = (self._values(image, (index,)) for index in range(self.facts.shape[0]))
        if axis > 0:
            return np.stack([plane.max(axis=axis - 1) for plane in planes])
        brightest = next(planes)
        for plane in planes:
            np.maximum(brightest, plane, out=brightest)
        return brightest

    def _values(self, image: str, where: tuple[slice | int, ...]) -> np.ndarray:
        if image == SUBTRACTION:
            return np.subtract(self._phases[self.facts.post][where], self._study.voxels[0][where], dtype=np.float32)
        if image not in self._phases:
            raise InputError(f"the study has no phase {image!r}; reload the page")
        return self._phases[image][where].astype(np.float32)


def _white(values: np.ndarray) -> float:
    white = float(np.percentile(values, _WHITE_PERCENTILE))
    return white if white > 0 else 1.0
