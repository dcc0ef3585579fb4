"""A region's geometry, worked out once for all the images measured in it. Arrays are indexed z, y, x."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from vbiopsy.radiomics.checks import RegionTooSmall
from vbiopsy.radiomics.neighbors import sum_neighbors
from vbiopsy.radiomics.plan import Options

Box = tuple[slice, ...]

DIRECTIONS = 13
Batch = tuple[int, ...]
"""13 steps, filled up with 0. A kernel knows a tuple's length, so it takes all of them in one pass over the grid."""


def bounding_box(inside: np.ndarray) -> Box:
    """Around all that is not 0."""
    slices = [z for z, plane in enumerate(inside) if np.count_nonzero(plane)]
    if not slices:
        raise RegionTooSmall("the region is empty; check the mask and its label")
    shadow = np.logical_or.reduce(inside[slices[0] : slices[-1] + 1], axis=0)
    occupied = [np.array(slices), np.flatnonzero(shadow.any(axis=1)), np.flatnonzero(shadow.any(axis=0))]
    return tuple(slice(int(along[0]), int(along[-1]) + 1) for along in occupied)


def require_measurable(inside: np.ndarray, options: Options) -> Box:
    """Returns the region's bounding box."""
    box = bounding_box(inside)
    extent = inside[box].shape
    dimensions = sum(side > 1 for side in extent)
    if dimensions < options.minimumROIDimensions:
        raise RegionTooSmall(
            f"the region spans {'×'.join(map(str, extent[::-1]))} voxels, which is {dimensions} dimensions, and "
            f"minimumROIDimensions is {options.minimumROIDimensions}; draw a larger region"
        )
    if (voxels := np.count_nonzero(inside[box])) <= options.minimumROISize:
        raise RegionTooSmall(
            f"the region has {voxels} voxels, and minimumROISize asks for more than {options.minimumROISize}; "
            "draw a larger region"
        )
    return box


@dataclass(frozen=True)
class Region:
    """The region lies on a flat grid with an empty border, so a neighbor is one addition away and needs no check."""

    inside: np.ndarray
    """Boolean, with the shape of the images to be measured."""
    axes: tuple[int, ...]
    distances: tuple[int, ...]

    @cached_property
    def grid(self) -> np.ndarray:
        """1 inside the region and 0 outside, flat."""
        return self._bordered.ravel().astype(np.uint16)

    @cached_property
    def voxels(self) -> np.ndarray:
        """Rising positions on the grid; unsigned, which spares kernels the test for a negative index."""
        return np.flatnonzero(self._bordered).astype(np.uint32)

    @cached_property
    def steps(self) -> np.ndarray:
        """Steps on the grid to the neighbors at the chosen distances, one of each opposite pair, where any exists."""
        steps = map(self._step, self._directions(self.distances))
        return np.array([step for step in steps if self._joins_voxels(step)], np.int64)

    @cached_property
    def line_steps(self) -> np.ndarray:
        """Steps to touching voxels, for those of the 13 directions in which some line meets the region twice."""
        return np.array([self._step(way) for way in self._directions((1,)) if self._met_twice(way)], np.int64)

    @cached_property
    def neighbor_batches(self) -> list[Batch]:
        """`steps` and their opposites."""
        return _in_batches(self.steps.tolist() + (-self.steps).tolist())

    @cached_property
    def line_batches(self) -> list[Batch]:
        """`line_steps` as one batch, or as none."""
        return _in_batches(self.line_steps.tolist())

    @cached_property
    def neighbor_counts(self) -> np.ndarray:
        """How many of each voxel's neighbors are in the region."""
        return self.neighbor_sums(self.grid, largest=1)[self.voxels]

    def neighbor_sums(self, grid: np.ndarray, largest: int) -> np.ndarray:
        """For each voxel on the grid, the sum over its neighbors. No cell of `grid`, in 16 bits, exceeds `largest`."""
        if 2 * len(self.steps) * largest >= 2**16:
            grid = grid.astype(np.uint32)
        sums = np.zeros(len(grid), grid.dtype)
        sum_neighbors(grid, *self._strides_and_distances, sums)
        return sums

    @cached_property
    def longest_line(self) -> int:
        return max(self._bordered.shape)

    @cached_property
    def image_positions(self) -> np.ndarray:
        return np.flatnonzero(self.inside).astype(np.uint32)

    @cached_property
    def _bordered(self) -> np.ndarray:
        return np.ascontiguousarray(np.pad(self.inside[bounding_box(self.inside)], max(self.distances)))

    @cached_property
    def _strides_and_distances(self) -> tuple[np.ndarray, np.ndarray]:
        return np.take(self._bordered.strides, self.axes), np.array(sorted(set(self.distances)))

    def _directions(self, distances: tuple[int, ...]) -> list[tuple[int, ...]]:
        reach = range(-max(distances), max(distances) + 1)
        offsets = itertools.product(*(reach if axis in self.axes else (0,) for axis in range(3)))
        return [offset for offset in offsets if offset > (0, 0, 0) and max(map(abs, offset)) in distances]

    def _step(self, direction: tuple[int, ...]) -> int:
        _, height, width = self._bordered.shape
        return (direction[0] * height + direction[1]) * width + direction[2]

    def _joins_voxels(self, step: int) -> bool:
        flat = self._bordered.ravel()
        return bool((flat[:-step] & flat[step:]).any())

    def _met_twice(self, direction: tuple[int, ...]) -> bool:
        if self._joins_voxels(self._step(direction)):
            return True
        points = np.argwhere(self._bordered)
        line_origins = points - np.outer(points[:, direction.index(1)], direction)
        return len(np.unique(line_origins, axis=0)) < len(points)


def _in_batches(steps: list[int]) -> list[Batch]:
    padded = steps + [0] * (-len(steps) % DIRECTIONS)
    return [tuple(padded[start : start + DIRECTIONS]) for start in range(0, len(padded), DIRECTIONS)]


@dataclass(frozen=True)
class RegionSet:
    """Regions within one box of an image, which is then filtered once for all of them."""

    box: Box
    masks: dict[str, np.ndarray]
    _layouts: dict[object, dict[str, Region]] = field(default_factory=dict)

    @classmethod
    def around(cls, masks: dict[str, np.ndarray], boxes: Iterable[Box]) -> Self:
        """`boxes` are those of the masks, which may be whole volumes and need not be boolean."""
        by_axis = zip(*boxes, strict=True)
        box = tuple(slice(min(side.start for side in sides), max(side.stop for side in sides)) for sides in by_axis)
        return cls(box, {name: inside[box] != 0 for name, inside in masks.items()})

    def laid_out(self, options: Options) -> dict[str, Region]:
        key = options.axes, options.distances
        if key not in self._layouts:
            self._layouts[key] = {name: Region(inside, *key) for name, inside in self.masks.items()}
        return self._layouts[key]
