"""Shape: the region's surface mesh, diameters and principal axes, in mm."""

import math

import numpy as np
from skimage.measure import marching_cubes

from vbiopsy.radiomics.kernel import kernel
from vbiopsy.radiomics.region import bounding_box


def features(inside: np.ndarray, spacing_mm: np.ndarray) -> dict[str, float]:
    inside = np.pad(inside[bounding_box(inside)], 1)
    vertices, triangles, _, _ = marching_cubes(inside, 0.5, method="lorensen")
    a, b, c = (vertices * spacing_mm)[triangles.T]
    normals = np.cross(b - a, c - a)
    area, volume = np.linalg.norm(normals, axis=1).sum() / 2, abs(np.vecdot(a, normals).sum()) / 6
    sphericity = (36 * math.pi * volume**2) ** (1 / 3) / area
    in_slice, in_column, in_row, in_space = _diameters(vertices, spacing_mm)
    centers_mm = np.argwhere(inside) * spacing_mm
    least, minor, major = 4 * np.sqrt(np.linalg.eigvalsh(np.cov(centers_mm.T, bias=True)).clip(0))
    return {
        "MeshVolume": volume,
        "VoxelVolume": len(centers_mm) * spacing_mm.prod(),
        "SurfaceArea": area,
        "SurfaceVolumeRatio": area / volume,
        "Sphericity": sphericity,
        "SphericalDisproportion": 1 / sphericity,
        "Compactness1": volume / math.sqrt(math.pi * area**3),
        "Compactness2": sphericity**3,
        "Maximum3DDiameter": in_space,
        "Maximum2DDiameterSlice": in_slice,
        "Maximum2DDiameterColumn": in_column,
        "Maximum2DDiameterRow": in_row,
        "MajorAxisLength": major,
        "MinorAxisLength": minor,
        "LeastAxisLength": least,
        "Elongation": minor / major,
        "Flatness": least / major,
    }


def _diameters(vertices: np.ndarray, spacing_mm: np.ndarray) -> list[float]:
    """The greatest distance between vertices that share their z, their y or their x, and between any two."""
    lattice = np.rint(2 * vertices).astype(np.int64)  # vertices lie halfway between voxel centers
    points_mm = lattice * spacing_mm / 2
    # A vertex that lies between two others cannot end a diameter.
    z_end, y_end, x_end = (_ends_a_line(lattice, axis) for axis in range(3))
    candidates = [y_end & x_end, z_end & x_end, z_end & y_end, z_end & y_end & x_end]
    planes = [*lattice.T, np.zeros(len(lattice), np.int64)]
    diameters = []
    for chosen, plane in zip(candidates, planes, strict=True):
        order = np.argsort(plane[chosen])
        diameters.append(_widest_in_a_plane(points_mm[chosen][order], plane[chosen][order]))
    return diameters


def _ends_a_line(lattice: np.ndarray, axis: int) -> np.ndarray:
    along, (u, v) = lattice[:, axis], np.delete(lattice, axis, axis=1).T
    line = u * (v.max() + 1) + v
    first, last = np.full(line.max() + 1, along.max()), np.zeros(line.max() + 1, np.int64)
    np.minimum.at(first, line, along)
    np.maximum.at(last, line, along)
    return (along == first[line]) | (along == last[line])


@kernel
def _widest_in_a_plane(points: np.ndarray, plane: np.ndarray) -> float:
    """The points are sorted by their plane."""
    widest, start = 0.0, 0
    for a in range(len(points)):
        if plane[a] != plane[start]:
            start = a
        z, y, x = points[a, 0], points[a, 1], points[a, 2]
        for b in range(start, a):
            widest = max(widest, (points[b, 0] - z) ** 2 + (points[b, 1] - y) ** 2 + (points[b, 2] - x) ** 2)
    return math.sqrt(widest)
