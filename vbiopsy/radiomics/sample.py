"""One image within one region, binned once into gray levels for all feature classes."""

import math
from functools import cached_property

import numpy as np

from vbiopsy.radiomics.checks import require_few_levels, require_finite
from vbiopsy.radiomics.kernel import kernel
from vbiopsy.radiomics.plan import Options
from vbiopsy.radiomics.region import Region


class Sample:
    def __init__(self, image: np.ndarray, region: Region, options: Options, voxel_mm3: float) -> None:
        self.region, self.options, self.voxel_mm3 = region, options, voxel_mm3
        values = region.values(image)
        self.sorted_values = np.sort(values)
        low, high = float(self.sorted_values[0]), float(self.sorted_values[-1])
        if not math.isfinite(high - low):  # NaN sorts last
            require_finite(values)
        self.levels = np.empty(len(values), np.uint16)
        """The gray level, from 1, of each of the region's voxels."""
        self.grid = np.zeros(len(region.grid), np.uint16)
        """The same levels on the region's grid; 0 outside the region."""
        histogram = _place_levels(values, bin_edges(low, high, options), region.voxels, self.levels, self.grid)
        self.histogram = histogram[: np.flatnonzero(histogram)[-1] + 1]
        """Voxels at each level from 1 to the highest that occurs."""
        self.n_levels = len(self.histogram)

    @cached_property
    def links(self) -> tuple[np.ndarray, np.ndarray]:
        """The voxels that have the same level as the next one along a line; runs and zones are made of these.

        Those for the direction `region.line_steps[d]` are `linked[starts[d] : starts[d + 1]]`, in rising order.
        """
        linked = np.empty(len(self.region.line_steps) * len(self.region.voxels), np.uint32)
        return linked, _find_links(self.grid, self.levels, self.region.voxels, self.region.line_steps, linked)


def bin_edges(low: float, high: float, options: Options) -> np.ndarray:
    """pyradiomics' edges, to the last bit: whole-number images put many values exactly on one."""
    if options.binCount:
        low, high = (low - 0.5, high + 0.5) if low == high else (low, high)
        return low + np.arange(options.binCount + 1) * ((high - low) / options.binCount)
    require_few_levels(low, high, options.binWidth)
    edges = np.arange(low - low % options.binWidth, high + 2 * options.binWidth, options.binWidth)
    return edges if len(edges) > 1 else np.array([low, high])  # the width is lost in a huge value's rounding


@kernel
def _place_levels(
    values: np.ndarray, edges: np.ndarray, voxels: np.ndarray, levels: np.ndarray, grid: np.ndarray
) -> np.ndarray:
    """A value on an edge goes up, except on the last edge. Returns the histogram."""
    lowest, top = edges[0], len(edges) - 1
    bins_per_unit = top / (edges[-1] - lowest) if edges[-1] > lowest else 0.0
    for n in range(len(values)):
        levels[n] = np.int32(max(1.0, min((values[n] - lowest) * bins_per_unit + 1, float(top))))
    histogram = np.zeros(top + 1, np.int64)
    for n in range(len(values)):
        value, level = values[n], levels[n]
        while value < edges[np.uint16(level - 1)] and level > 1:  # rounding can put the guess off
            level = np.uint16(level - 1)
        while level < top and value >= edges[level]:
            level = np.uint16(level + 1)
        levels[n] = grid[voxels[n]] = level
        histogram[level] += 1
    return histogram[1:]


@kernel
def _find_links(
    grid: np.ndarray, levels: np.ndarray, voxels: np.ndarray, steps: np.ndarray, linked: np.ndarray
) -> np.ndarray:
    starts = np.zeros(len(steps) + 1, np.int64)
    found = np.uint64(0)
    for direction, step in enumerate(steps):
        ahead = grid[step:]
        for n in range(len(voxels)):
            voxel = voxels[n]
            # Always write, and move on only after a match: a branch here would be mispredicted too often.
            linked[found] = voxel
            found += np.uint64(levels[n] == ahead[voxel])
        starts[direction + 1] = found
    return starts
