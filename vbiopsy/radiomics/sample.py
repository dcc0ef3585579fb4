"""One image within one region, binned once into gray levels for all feature classes."""

import math
from functools import cached_property

import numpy as np

from vbiopsy.core.kernel import kernel
from vbiopsy.radiomics.checks import require_few_levels, require_finite
from vbiopsy.radiomics.links import Links, find_links
from vbiopsy.radiomics.plan import Options
from vbiopsy.radiomics.region import Region


class Sample:
    def __init__(self, image: np.ndarray, region: Region, options: Options, voxel_mm3: float) -> None:
        self.region, self.options, self.voxel_mm3 = region, options, voxel_mm3
        self.values = values = np.empty(len(region.voxels))
        self.low, self.high = _gather(image.ravel(), region.image_positions, values)
        if not math.isfinite(self.high - self.low):
            require_finite(values)
        self.levels = np.empty(len(values), np.uint16)
        """The gray level, from 1, of each of the region's voxels."""
        self.grid = np.zeros(len(region.grid), np.uint16)
        """The same levels on the region's grid; 0 outside the region."""
        edges = bin_edges(self.low, self.high, options)
        histogram = np.zeros(len(edges), np.int64)
        self.n_levels = _place_levels(values, edges, region.voxels, self.levels, self.grid, histogram)
        self.histogram = histogram[1 : self.n_levels + 1]
        """Voxels at each level from 1 to the highest that occurs."""

    @cached_property
    def links(self) -> Links:
        return find_links(self.grid, self.region)


def bin_edges(low: float, high: float, options: Options) -> np.ndarray:
    """pyradiomics' edges, to the last bit: whole-number images put many values exactly on one."""
    if options.binCount:
        low, high = (low - 0.5, high + 0.5) if low == high else (low, high)
        return low + np.arange(options.binCount + 1) * ((high - low) / options.binCount)
    require_few_levels(low, high, options.binWidth)
    edges = np.arange(low - low % options.binWidth, high + 2 * options.binWidth, options.binWidth)
    return edges if len(edges) > 1 else np.array([low, high])  # the width is lost in a huge value's rounding


@kernel
def _gather(image: np.ndarray, positions: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """Fill in the values, and return the least and the greatest; NaN if any is."""
    low, high, any_nan = np.inf, -np.inf, False
    for n in range(len(positions)):
        values[n] = value = image[positions[n]]
        low, high = value if value < low else low, value if value > high else high
        any_nan |= value != value
    return (np.nan, np.nan) if any_nan else (low, high)


@kernel
def _place_levels(
    values: np.ndarray,
    edges: np.ndarray,
    voxels: np.ndarray,
    levels: np.ndarray,
    grid: np.ndarray,
    histogram: np.ndarray,
) -> int:
    """A value on an edge goes up, except on the last edge. Returns the highest level that occurs."""
    lowest, top = edges[0], len(edges) - 1
    bins_per_unit = top / (edges[-1] - lowest) if edges[-1] > lowest else 0.0
    for n in range(len(values)):
        levels[n] = np.int32(max(1.0, min((values[n] - lowest) * bins_per_unit + 1, float(top))))
    for n in range(len(values)):
        value, level = values[n], levels[n]
        while value < edges[np.uint16(level - 1)] and level > 1:  # rounding can put the guess off
            level = np.uint16(level - 1)
        while level < top and value >= edges[level]:
            level = np.uint16(level + 1)
        levels[n] = grid[voxels[n]] = level
        histogram[level] += 1
    while not histogram[top]:
        top -= 1
    return top
