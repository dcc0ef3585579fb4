"""Shape: the region's surface mesh, diameters and principal axes, in mm."""

import itertools
import math

import numpy as np

from vbiopsy.core.kernel import kernel
from vbiopsy.radiomics.features.mesh import area_and_volume
from vbiopsy.radiomics.region import bounding_box
from vbiopsy.radiomics.settings import Mesh


def features(inside: np.ndarray, spacing_mm: np.ndarray, mesh: Mesh) -> dict[str, float]:
    inside = np.ascontiguousarray(np.pad(inside[bounding_box(inside)], 1))
    area, volume = area_and_volume(inside, spacing_mm, mesh)
    sphericity = (36 * math.pi * volume**2) ** (1 / 3) / area
    n_voxels = int(np.count_nonzero(inside))
    covariance = _covariance(inside, n_voxels) * np.outer(spacing_mm, spacing_mm)
    least, minor, major = 4 * np.sqrt(np.linalg.eigvalsh(covariance).clip(0))
    return {
        "MeshVolume": volume,
        "VoxelVolume": n_voxels * spacing_mm.prod(),
        "SurfaceArea": area,
        "SurfaceVolumeRatio": area / volume,
        "Sphericity": sphericity,
        "SphericalDisproportion": 1 / sphericity,
        "Compactness1": volume / math.sqrt(math.pi * area**3),
        "Compactness2": sphericity**3,
        "Maximum3DDiameter": _span(inside, spacing_mm, (0, 1, 2), to_faces=True),
        "Maximum2DDiameterSlice": _planar_diameter(inside, spacing_mm, across=0),
        "Maximum2DDiameterColumn": _planar_diameter(inside, spacing_mm, across=1),
        "Maximum2DDiameterRow": _planar_diameter(inside, spacing_mm, across=2),
        "MajorAxisLength": major,
        "MinorAxisLength": minor,
        "LeastAxisLength": least,
        "Elongation": minor / major,
        "Flatness": least / major,
    }


def _covariance(inside: np.ndarray, n_voxels: int) -> np.ndarray:
    """Of the voxels' indices. Two axes need only the region's projection along the third."""
    covariance = np.empty((3, 3))
    for a, b, across in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        share = inside.transpose(a, b, across).sum(axis=2, dtype=np.uint32) / n_voxels
        marginals = share.sum(axis=1), share.sum(axis=0)
        along_a, along_b = (np.arange(len(p)) - p @ np.arange(len(p)) for p in marginals)
        covariance[a, a] = marginals[0] @ along_a**2
        covariance[a, b] = covariance[b, a] = along_a @ share @ along_b
    return covariance


def _planar_diameter(inside: np.ndarray, spacing_mm: np.ndarray, across: int) -> float:
    """Mesh vertices are the centers of outer faces, so they lie in slices and halfway between slices."""
    axes = tuple(axis for axis in range(3) if axis != across)
    between = np.diff(inside, axis=across)
    return max(_span(inside, spacing_mm, axes, to_faces=True), _span(between, spacing_mm, axes, to_faces=False))


def _span(inside: np.ndarray, spacing_mm: np.ndarray, axes: tuple[int, ...], *, to_faces: bool) -> float:
    """The greatest distance between the centers, or the faces, of two voxels that differ only along `axes`."""
    across = [axis for axis in range(3) if axis not in axes]
    # A voxel between two others cannot end a diameter, which leaves few to compare.
    flat, between = inside.ravel(), np.zeros(inside.size, bool)
    for direction in itertools.product((-1, 0, 1), repeat=len(axes)):
        if (step := sum(sign * inside.strides[axis] for sign, axis in zip(direction, axes, strict=True))) > 0:
            between[step:-step] |= flat[: -2 * step] & flat[2 * step :]
    points = np.transpose(np.unravel_index(np.flatnonzero(flat & ~between), inside.shape))
    plane = points[:, across].sum(axis=1)
    order = np.argsort(plane)
    sides_mm = spacing_mm * to_faces
    sides_mm[across] = 0
    return _widest(np.ascontiguousarray((points[order] * spacing_mm).T), plane[order], sides_mm)


@kernel
def _widest(centers_mm: np.ndarray, plane: np.ndarray, sides_mm: np.ndarray) -> float:
    """Voxels are sorted by plane. From face to face, two of them span one side more, along the axis that gains most."""
    widest, start = np.zeros(len(plane)), 0  # one for each voxel, so that the inner loop runs in vectors
    side_z, side_y, side_x = sides_mm[0], sides_mm[1], sides_mm[2]
    for a in range(len(plane)):
        if plane[a] != plane[start]:
            start = a
        z, y, x, found = centers_mm[0, start:], centers_mm[1, start:], centers_mm[2, start:], widest[start:]
        own_z, own_y, own_x = centers_mm[0, a], centers_mm[1, a], centers_mm[2, a]
        for b in range(a + 1 - start):
            dz, dy, dx = abs(z[b] - own_z), abs(y[b] - own_y), abs(x[b] - own_x)
            gain = max(side_z * (2 * dz + side_z), side_y * (2 * dy + side_y), side_x * (2 * dx + side_x))
            found[b] = max(found[b], dz**2 + dy**2 + dx**2 + gain)
    return math.sqrt(max(widest))
