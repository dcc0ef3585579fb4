"""The area and volume of a region's marching-cubes mesh.

Where voxels touch only along an edge, a cube can be cut in two ways. pyradiomics' table has the 128 cubes in which
one corner is outside, and cuts each of the others as its complement. Its mesh can therefore be open, and its volume
is measured from the corner of the padded bounding box.
"""

import itertools
from functools import cache

import numpy as np
from skimage.measure import marching_cubes

from vbiopsy.radiomics.settings import Mesh

_CORNERS = tuple(itertools.product((0, 1), repeat=3))
_CORNER_KEPT_OUTSIDE = (1, 1, 0)


def area_and_volume(inside: np.ndarray, spacing_mm: np.ndarray, mesh: Mesh) -> tuple[float, float]:
    """`inside` is the region's bounding box with one empty voxel on every side."""
    # A triangle that occurs many times is listed once, with its count, where it lies on average.
    triangles, counts = (_triangles(inside), np.ones(1)) if mesh == "closed" else _triangles_as_pyradiomics(inside)
    a, b, c = np.moveaxis(triangles * spacing_mm, 1, 0)
    normals = np.cross(b - a, c - a) * counts[:, None]
    volume = np.vecdot(a, normals).sum() / 6
    return np.linalg.norm(normals, axis=1).sum() / 2, abs(volume)


def _triangles(inside: np.ndarray) -> np.ndarray:
    """[triangle, vertex, axis], in voxels."""
    vertices, triangles, _, _ = marching_cubes(inside, 0.5, method="lorensen")
    return vertices[triangles]


def _triangles_as_pyradiomics(inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cases = np.zeros(np.subtract(inside.shape, 1), np.uint8)
    for bit, corner in enumerate(_CORNERS):
        cases |= inside[tuple(map(slice, corner, np.add(corner, cases.shape)))].astype(np.uint8) << bit
    cut = np.flatnonzero((cases != 0) & (cases != 255))
    occurring, kind, counts = np.unique(cases.ravel()[cut], return_inverse=True, return_counts=True)
    origins = np.transpose([np.bincount(kind, along) / counts for along in np.unravel_index(cut, cases.shape)])
    cubes = [_cube(case) for case in occurring.tolist()]
    cube = np.repeat(np.arange(len(cubes)), [len(triangles) for triangles in cubes])
    return np.concatenate(cubes) + origins[cube, None], counts[cube]


@cache
def _cube(case: int) -> np.ndarray:
    """The triangles of one cube. Bit k of `case` says whether corner k is inside."""
    corners = np.array([case >> bit & 1 for bit in range(len(_CORNERS))], bool).reshape(2, 2, 2)
    if corners[_CORNER_KEPT_OUTSIDE]:
        return _triangles(~corners)[:, ::-1]
    return _triangles(corners)
