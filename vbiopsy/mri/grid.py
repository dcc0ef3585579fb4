"""Voxel grids in physical space.

Arrays, and everything here that has one value an axis, are in z, y, x order, as `sitk.GetArrayFromImage` gives them.
Points are in DICOM's patient coordinates (LPS), in mm.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from vbiopsy.core.errors import InputError

MAX_VOXELS = 2**28
"""Voxels in one phase or mask: five times 512 × 512 × 200."""
SPACING_RANGE_MM = (0.05, 20.0)
MAX_SIDE_MM = 1000.0
SHEAR_TOLERANCE = 2e-3
"""The largest cosine between two axes that is put down to rounding: about 0.1 degrees."""
SAME_POINT_VOXELS = 0.02
AXIS_NAMES = ("head to foot", "front to back", "left to right")
"""Of an upright grid."""

Window = tuple[slice, ...]


@dataclass(frozen=True, eq=False)
class Grid:
    shape: tuple[int, ...]
    origin: np.ndarray
    """The center of the first voxel."""
    steps: np.ndarray
    """Row k is the move, in mm, from one voxel to the next along array axis k."""

    @classmethod
    def checked(cls, shape: tuple[int, ...], origin: np.ndarray, steps: np.ndarray) -> "Grid":
        """The grid that a header describes, with rounding repaired; refuses what no scanner produces."""
        spacing = np.linalg.norm(steps, axis=1)
        if min(shape) < 1 or math.prod(shape) > MAX_VOXELS:
            raise InputError(
                f"it has {_describe(shape, spacing)}, and the limit is {MAX_VOXELS:,} voxels; crop it to the breasts"
            )
        low, high = SPACING_RANGE_MM
        plausible = (low <= spacing) & (spacing <= high) & (spacing * shape <= MAX_SIDE_MM)
        if not (plausible.all() and np.isfinite(origin).all()):
            raise InputError(
                f"its geometry is implausible ({_describe(shape, spacing)}; allowed are {low:g} to {high:g} mm a voxel "
                f"and {MAX_SIDE_MM:g} mm a side); correct the header"
            )
        axes = steps / spacing[:, None]
        shear = np.abs(axes @ axes.T - np.eye(3)).max()
        if shear > SHEAR_TOLERANCE:
            raise InputError(
                f"its axes are sheared by {np.degrees(np.arcsin(min(shear, 1))):.1f} degrees; "
                "resample it onto a rectangular grid, or convert it from DICOM again"
            )
        left, _, right = np.linalg.svd(axes)
        return cls(tuple(map(int, shape)), origin, spacing[:, None] * (left @ right))

    @classmethod
    def of(cls, image: sitk.Image) -> "Grid":
        columns = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
        return cls(image.GetSize()[::-1], np.array(image.GetOrigin()), columns.T[::-1])

    def __str__(self) -> str:
        return _describe(self.shape, self.spacing)

    @property
    def spacing(self) -> np.ndarray:
        return np.linalg.norm(self.steps, axis=1)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def upright(self) -> "Grid":
        """The same voxels with the axes nearest to LPS. An oblique grid stays oblique."""
        return Orientation.of(self).grid(self)

    @property
    def voxel_mm3(self) -> float:
        return float(self.spacing.prod())

    @property
    def corners(self) -> np.ndarray:
        """The eight outer corners, as points."""
        return self.points(np.array(list(itertools.product(*((-0.5, length - 0.5) for length in self.shape)))))

    @property
    def extent(self) -> str:
        ranges = zip("xyz", self.corners.min(axis=0), self.corners.max(axis=0), strict=True)
        return ", ".join(f"{axis} {round(low)}..{round(high)}" for axis, low, high in ranges) + " mm"

    def points(self, indices: np.ndarray) -> np.ndarray:
        return self.origin + indices @ self.steps

    def indices(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) @ np.linalg.inv(self.steps)

    def matches(self, other: "Grid") -> bool:
        if self.shape != other.shape:
            return False
        return bool(np.abs(self.indices(other.corners) - self.indices(self.corners)).max() <= SAME_POINT_VOXELS)

    def apart_mm(self, other: "Grid") -> float:
        """The greatest distance between a corner and the same corner of the other grid."""
        return float(np.linalg.norm(self.corners - other.corners, axis=1).max())

    def contains(self, points: np.ndarray) -> np.ndarray:
        indices = self.indices(points)
        return ((indices >= -0.5) & (indices <= np.array(self.shape) - 0.5)).all(axis=-1)

    def share_inside(self, other: "Grid") -> float:
        """Roughly how much of this grid's volume lies inside the other's."""
        samples = (np.indices((10, 10, 10)).reshape(3, -1).T + 0.5) / 10 * self.shape - 0.5
        return float(other.contains(self.points(samples)).mean())

    def window_around(self, other: "Grid") -> Window:
        """The part of this grid that the other may touch: empty along some axis if there is none."""
        corners = self.indices(other.corners)
        starts = np.clip(np.floor(corners.min(axis=0) + 0.5), 0, self.shape)
        stops = np.clip(np.ceil(corners.max(axis=0) + 0.5), 0, self.shape)
        return tuple(slice(int(start), int(stop)) for start, stop in zip(starts, stops, strict=True))

    def crop(self, window: Window) -> "Grid":
        starts = np.array([part.start for part in window])
        return Grid(tuple(int(part.stop - part.start) for part in window), self.points(starts), self.steps)

    def image(self, voxels: np.ndarray) -> sitk.Image:
        image = sitk.GetImageFromArray(voxels)
        image.SetOrigin(self.origin.tolist())
        image.SetSpacing(self.spacing[::-1].tolist())
        image.SetDirection(self._itk_direction)
        return image

    def resample(self, image: sitk.Image, interpolator: int, outside: float = 0.0) -> np.ndarray:
        geometry = self.origin.tolist(), self.spacing[::-1].tolist(), self._itk_direction
        return sitk.GetArrayFromImage(
            sitk.Resample(image, self.shape[::-1], sitk.Transform(), interpolator, *geometry, outside)
        )

    @property
    def _itk_direction(self) -> list[float]:
        return (self.steps / self.spacing[:, None])[::-1].T.ravel().tolist()


@dataclass(frozen=True)
class Orientation:
    """The swaps and flips that bring a grid's axes nearest to superior, posterior and left. They copy nothing."""

    order: tuple[int, ...]
    flips: tuple[int, ...]

    @classmethod
    def of(cls, grid: Grid) -> "Orientation":
        cosines = (grid.steps / grid.spacing[:, None])[:, ::-1]
        order = max(itertools.permutations(range(3)), key=lambda axes: np.abs(cosines[axes, range(3)]).sum())
        return cls(order, tuple(axis for axis in range(3) if cosines[order[axis], axis] < 0))

    def grid(self, grid: Grid) -> Grid:
        shape, steps, origin = tuple(grid.shape[axis] for axis in self.order), grid.steps[list(self.order)], grid.origin
        for axis in self.flips:
            origin = origin + (shape[axis] - 1) * steps[axis]
            steps[axis] *= -1
        return Grid(shape, origin, steps)

    def apply(self, voxels: np.ndarray) -> np.ndarray:
        return np.flip(voxels.transpose(self.order), self.flips)


def bounds(mask: np.ndarray) -> Window:
    """The smallest window that holds every nonzero voxel of a mask, which must have one."""
    window = [slice(0, length) for length in mask.shape]
    # The axis that is slowest in memory comes first: that pass is quick, and leaves little for the others.
    for axis in np.argsort(np.abs(mask.strides))[::-1]:
        filled = np.flatnonzero(mask[tuple(window)].any(axis=tuple(other for other in range(3) if other != axis)))
        window[axis] = slice(int(filled[0]), int(filled[-1]) + 1)
    return tuple(window)


def widen(window: Window, by: np.ndarray, shape: tuple[int, ...]) -> Window:
    """The window with a margin of `by` voxels along each axis, as far as the array goes."""
    return tuple(
        slice(max(part.start - int(margin), 0), min(part.stop + int(margin), length))
        for part, margin, length in zip(window, np.ceil(by), shape, strict=True)
    )


def within(window: Window, outer: Window) -> Window:
    """The same voxels, counted from the corner of an outer window."""
    pairs = zip(window, outer, strict=True)
    return tuple(slice(own.start - around.start, own.stop - around.start) for own, around in pairs)


def _describe(shape: tuple[int, ...], spacing: np.ndarray) -> str:
    return f"{' × '.join(map(str, shape[::-1]))} voxels of {' × '.join(f'{mm:.3g}' for mm in spacing[::-1])} mm"
