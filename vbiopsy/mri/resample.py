"""Resampling the surroundings of a tumor to cubic voxels.

The new grid has the scan's axes and shares the outer corner of its first voxel, so it does not depend on the crop.
With common axes the B-spline is separable: three small matrix products, not 64 taps a voxel.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from vbiopsy.mri.grid import Grid, Window

_SPLINE_VOXELS = 16
"""A voxel's weight in a cubic B-spline falls 3.7-fold a step: below 1e-9 from here on."""
_SPACING_STEP_MM = 2.0**-14
"""Spacings are rounded to this, so that formats which store them with different precision give the same voxels."""


@dataclass(frozen=True, eq=False)
class Resampler:
    grid: Grid
    positions: tuple[np.ndarray, ...]
    """For each axis, where the new voxels lie among the old."""
    imaged: Window
    """The new voxels that lie inside the scan."""

    @classmethod
    def around(cls, window: Window, source: Grid, spacing_mm: float, margin: int) -> "Resampler":
        """Cover `window` of the source, and `margin` new voxels on every side."""
        ratios = spacing_mm / (np.round(source.spacing / _SPACING_STEP_MM) * _SPACING_STEP_MM)
        positions, imaged = [], []
        for part, ratio, length in zip(window, ratios, source.shape, strict=True):
            numbers = np.arange(np.floor(part.start / ratio) - margin, np.ceil(part.stop / ratio) + margin)
            positions.append((numbers + 0.5) * ratio - 0.5)
            imaged.append(slice(*np.searchsorted(_nearest_index(positions[-1]), [0, length]).tolist()))
        origin = source.points(np.array([along[0] for along in positions]))
        steps = source.steps / source.spacing[:, None] * spacing_mm
        return cls(Grid(tuple(map(len, positions)), origin, steps), tuple(positions), tuple(imaged))

    def nearest(self, voxels: np.ndarray) -> np.ndarray:
        """Nearest neighbors, and zero beyond the scan."""
        values = np.zeros(self.grid.shape, voxels.dtype)
        indices = (_nearest_index(along[part]) for along, part in zip(self.positions, self.imaged, strict=True))
        values[self.imaged] = voxels[np.ix_(*indices)]
        return values

    def spline(self, voxels: np.ndarray) -> np.ndarray:
        """Cubic B-spline interpolation in float64, mirrored at the scan's edges."""
        window = tuple(
            slice(max(int(along[0]) - _SPLINE_VOXELS, 0), int(along[-1]) + _SPLINE_VOXELS + 2)
            for along in self.positions
        )
        values = voxels[window].astype(np.float64, order="C")
        for along, part in zip(self.positions, window, strict=True):
            # Each product takes the first axis and leaves its result last, so three restore the order.
            values = np.tensordot(values, _spline_weights(along - part.start, len(values)), axes=(0, 1))
        return values


def _nearest_index(positions: np.ndarray) -> np.ndarray:
    """Ties are common with round spacings, and always go up, whatever the last bit says."""
    return np.floor(positions + 0.5 + 1e-9).astype(int)


def _spline_weights(positions: np.ndarray, length: int) -> np.ndarray:
    """Row i weights `length` samples to give the spline at positions[i]: the interpolated identity matrix."""
    return ndimage.map_coordinates(np.eye(length), np.meshgrid(positions, range(length), indexing="ij"), mode="mirror")
