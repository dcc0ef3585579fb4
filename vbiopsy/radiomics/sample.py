"""One image within one region, binned once into gray levels for all feature classes."""

from functools import cached_property

import numpy as np

from vbiopsy.radiomics.checks import require_few_levels, require_finite
from vbiopsy.radiomics.kernel import kernel
from vbiopsy.radiomics.plan import Options
from vbiopsy.radiomics.region import Region


class Sample:
    def __init__(self, image: np.ndarray, region: Region, options: Options, voxel_mm3: float) -> None:
        values = region.values(image)
        require_finite(values)
        self.region, self.options, self.voxel_mm3 = region, options, voxel_mm3
        self.sorted_values = np.sort(values)
        edges = bin_edges(float(self.sorted_values[0]), float(self.sorted_values[-1]), options)
        self.grid = np.zeros_like(region.grid)
        """Gray levels, from 1, on the region's grid; 0 outside the region."""
        histogram = _place_levels(values, edges, region.voxels, self.grid)
        self.histogram = histogram[: np.flatnonzero(histogram)[-1] + 1]
        """Voxels at each level from 1 to the highest that occurs."""
        self.n_levels = len(self.histogram)

    @cached_property
    def links(self) -> tuple[np.ndarray, np.ndarray]:
        """The voxels that have the same level as the next one along a line; runs and zones are made of these.

        Those for the direction `region.line_steps[d]` are `linked[starts[d] : starts[d + 1]]`, in rising order.
        """
        linked = np.empty(len(self.region.line_steps) * len(self.region.voxels), np.uint32)
        return linked, _find_links(self.grid, self.region.voxels, self.region.line_steps, linked)


def bin_edges(low: float, high: float, options: Options) -> np.ndarray:
    """pyradiomics' edges, to the last bit: whole-number images put many values exactly on one."""
    if options.binCount:
        widening = 0.5 if low == high else 0
        return np.linspace(low - widening, high + widening, options.binCount + 1)
    require_few_levels(low, high, options.binWidth)
    return np.arange(low - low % options.binWidth, high + 2 * options.binWidth, options.binWidth)


@kernel
def _place_levels(values: np.ndarray, edges: np.ndarray, voxels: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """A value on an edge goes up, except on the last edge."""
    last = max(len(edges) - 2, 0)
    bins_per_unit = (last + 1) / (edges[-1] - edges[0]) if last else 0.0
    histogram = np.zeros(last + 1, np.int64)
    for n, value in enumerate(values):
        index = max(0, min(int((value - edges[0]) * bins_per_unit), last))
        while value < edges[index] and index > 0:
            index -= 1
        while index < last and value >= edges[index + 1]:
            index += 1
        grid[voxels[n]] = index + 1
        histogram[index] += 1
    return histogram


@kernel
def _find_links(grid: np.ndarray, voxels: np.ndarray, steps: np.ndarray, linked: np.ndarray) -> np.ndarray:
    starts = np.zeros(len(steps) + 1, np.int64)
    found = np.uint64(0)
    for direction, step in enumerate(steps):
        ahead = grid[step:]
        for voxel in voxels:
            # Always write, and move on only after a match: a branch here would be mispredicted too often.
            linked[found] = voxel
            found += np.uint64(grid[voxel] == ahead[voxel])
        starts[direction + 1] = found
    return starts
