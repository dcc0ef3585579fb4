"""The volume on which tissues are painted.

Arrays and points are in z, y, x order and LPS millimetres. The origin is the front of the chest wall, on the midline
and level with the nipples. Signals are relative to fibroglandular tissue before contrast.
"""

from dataclasses import dataclass

import numpy as np

Shade = float | np.ndarray
"""One value for a whole tissue, or one for each voxel of the canvas."""


@dataclass(frozen=True)
class Tissue:
    signal: Shade
    early: Shade = 0.0
    """Enhancement in the first post-contrast phase, as a fraction of `signal`."""
    late_ratio: Shade = 1.0
    """Enhancement in the last phase over that in the first: under 1 is washout."""


@dataclass(frozen=True, eq=False)
class Canvas:
    axes: tuple[np.ndarray, ...]
    """Positions of the voxel centers along each axis."""
    spacing: np.ndarray
    layers: np.ndarray
    """[3, z, y, x]: the signal before contrast, and what contrast adds to it early and late."""
    rng: np.random.Generator

    @classmethod
    def blank(cls, center: np.ndarray, extent: np.ndarray, spacing: np.ndarray, rng: np.random.Generator) -> "Canvas":
        shape = np.round(extent / spacing).astype(int)
        axes = tuple(
            (middle + (np.arange(n) - (n - 1) / 2) * step).astype(np.float32)
            for middle, n, step in zip(center, shape, spacing, strict=True)
        )
        return cls(axes, spacing, np.zeros((3, *shape), np.float32), rng)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layers.shape[1:]

    @property
    def coordinates(self) -> tuple[np.ndarray, ...]:
        return np.ix_(*self.axes)

    def window(self, center: np.ndarray, radius_mm: float) -> tuple[slice, ...]:
        return tuple(
            slice(*np.searchsorted(axis, [middle - radius_mm, middle + radius_mm]))
            for axis, middle in zip(self.axes, center, strict=True)
        )

    def part(self, window: tuple[slice, ...]) -> "Canvas":
        """A view: what is painted on it appears on the whole."""
        axes = tuple(axis[span] for axis, span in zip(self.axes, window, strict=True))
        return Canvas(axes, self.spacing, self.layers[:, *window], self.rng)

    def pick(self, where: np.ndarray, count: int) -> np.ndarray:
        """[count, 3] positions among the true voxels; none if there is no such voxel."""
        return self.pick_among(np.flatnonzero(where), count)

    def pick_among(self, voxels: np.ndarray, count: int) -> np.ndarray:
        """The same, among flat indices."""
        chosen = np.unravel_index(self.rng.choice(voxels, count if voxels.size else 0), self.shape)
        return np.stack([axis[index] for axis, index in zip(self.axes, chosen, strict=True)], axis=1)

    def field(self, scale_mm: float, stretch_y: float = 1.0) -> np.ndarray:
        """Smooth Gaussian noise of unit variance. It is drawn on a coarse lattice, so large scales cost little."""
        weights = []
        for axis, step, stretch in zip(self.axes, self.spacing, (1.0, stretch_y, 1.0), strict=True):
            pitch = max(scale_mm * stretch, step)
            position = np.arange(len(axis)) * step / pitch + 1 + self.rng.random()
            knots = np.arange(int(len(axis) * step / pitch) + 4)
            distance = np.abs(position[:, None] - knots)
            kernel = np.exp(-1.2 * distance**2) * (distance < 3)
            weights.append((kernel / np.linalg.norm(kernel, axis=1, keepdims=True)).astype(np.float32))
        along_z, along_y, along_x = weights
        noise = self.rng.standard_normal([kernel.shape[1] for kernel in weights], dtype=np.float32)
        return np.tensordot(along_z, along_y @ (noise @ along_x.T), axes=1)

    def ellipsoid(self, center: np.ndarray, radii: np.ndarray, rotation: np.ndarray | None = None) -> np.ndarray:
        """Roughly the depth in mm below its surface; negative outside."""
        offsets = [axis - np.float32(middle) for axis, middle in zip(self.coordinates, center, strict=True)]
        if rotation is not None:
            z, y, x = offsets
            offsets = [a * z + b * y + c * x for a, b, c in rotation.astype(np.float32)]
        z, y, x = (np.square(offset / np.float32(radius)) for offset, radius in zip(offsets, radii, strict=True))
        return (1 - np.sqrt(z + y + x)) * np.float32(min(radii))

    def inside(self, depth_mm: np.ndarray) -> np.ndarray:
        """The share of each voxel that lies at a positive depth."""
        return np.clip(depth_mm / np.float32(self.spacing.mean()) + 0.5, 0, 1)

    def strands(
        self, starts: np.ndarray, headings: np.ndarray, length_mm: float, radii_mm: np.ndarray, bend: float
    ) -> np.ndarray:
        """The share of each voxel that is filled by tubes which wander away from `starts`."""
        step_mm, fibers = float(self.spacing.min()) / 2, 10
        turns = self.rng.normal(0, bend * step_mm**0.5, (len(starts), max(int(length_mm / step_mm), 1), 3))
        directions = headings[:, None] + turns.cumsum(axis=1)
        directions /= np.linalg.norm(directions, axis=2, keepdims=True)
        paths = starts[:, None] + step_mm * directions.cumsum(axis=1)
        across = self.rng.normal(0, 0.5, (len(starts), 1, fibers, 3)) * radii_mm[:, None, None, None]
        corner = np.array([axis[0] for axis in self.axes])
        voxels = np.round((paths[:, :, None] + across - corner) / self.spacing).astype(int)
        seen = ((voxels >= 0) & (voxels < self.shape)).all(axis=-1)
        share = (np.pi * radii_mm**2 * step_mm / fibers / self.spacing.prod()).astype(np.float32)
        filled = np.zeros(self.shape, np.float32)
        np.add.at(filled, tuple(voxels[seen].T), np.broadcast_to(share[:, None, None], seen.shape)[seen])
        return np.minimum(filled, 1, out=filled)

    def paint(self, share: np.ndarray, tissue: Tissue) -> None:
        added = tissue.signal * tissue.early
        for layer, value in zip(self.layers, (tissue.signal, added, added * tissue.late_ratio), strict=True):
            change = value - layer
            change *= share
            layer += change
