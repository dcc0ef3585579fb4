"""Gray level size zone matrix: connected zones of one level."""

import numpy as np

from vbiopsy.radiomics.features.size_matrix import size_statistics
from vbiopsy.radiomics.kernel import kernel
from vbiopsy.radiomics.sample import Sample


def features(sample: Sample) -> dict[str, float]:
    parent = _join_links(len(sample.grid), sample.region.voxels, *sample.links, sample.region.line_steps)
    counts, sizes = _zone_matrix(*_list_zones(sample.grid, sample.region.voxels, parent), sample.n_levels)
    zones = size_statistics(counts[None], sizes)
    return {
        "SmallAreaEmphasis": zones.small,
        "LargeAreaEmphasis": zones.large,
        "LowGrayLevelZoneEmphasis": zones.low,
        "HighGrayLevelZoneEmphasis": zones.high,
        "SmallAreaLowGrayLevelEmphasis": zones.small_low,
        "SmallAreaHighGrayLevelEmphasis": zones.small_high,
        "LargeAreaLowGrayLevelEmphasis": zones.large_low,
        "LargeAreaHighGrayLevelEmphasis": zones.large_high,
        "GrayLevelNonUniformity": zones.level_nonuniformity,
        "GrayLevelNonUniformityNormalized": zones.level_nonuniformity_normalized,
        "SizeZoneNonUniformity": zones.size_nonuniformity,
        "SizeZoneNonUniformityNormalized": zones.size_nonuniformity_normalized,
        "GrayLevelVariance": zones.level_variance,
        "ZoneVariance": zones.size_variance,
        "ZoneEntropy": zones.entropy,
        "ZonePercentage": zones.groups / len(sample.region.voxels),
    }


@kernel
def _join_links(
    grid_size: int, voxels: np.ndarray, linked: np.ndarray, starts: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """Rem's union-find: each zone becomes a tree, in which a parent never comes after its child."""
    parent = np.empty(grid_size, np.uint32)
    for voxel in voxels:
        parent[voxel] = voxel
    for direction, step in enumerate(steps):
        for voxel in linked[starts[direction] : starts[direction + 1]]:
            a, b = voxel, np.uint32(voxel + step)
            while parent[a] != parent[b]:
                if parent[a] < parent[b]:
                    a, b = b, a
                former = parent[a]
                parent[a] = parent[b]
                a = former
    return parent


@kernel
def _list_zones(grid: np.ndarray, voxels: np.ndarray, parent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each zone's level and size. Going backwards, a voxel has its whole subtree's size when it is reached."""
    subtree = np.zeros(len(grid), np.int32)
    levels, sizes = np.empty(len(voxels), np.uint16), np.empty(len(voxels), np.uint32)
    zones = 0
    for n in range(len(voxels) - 1, -1, -1):
        voxel = voxels[n]
        size = subtree[voxel] + 1
        subtree[parent[voxel]] += size
        levels[zones], sizes[zones] = grid[voxel], size
        zones += parent[voxel] == voxel
    return levels[:zones], sizes[:zones]


@kernel
def _zone_matrix(levels: np.ndarray, sizes: np.ndarray, n_levels: int) -> tuple[np.ndarray, np.ndarray]:
    """Counts with a column for each size that occurs, and those sizes."""
    column = np.zeros(sizes.max() + 1, np.uint16)
    for size in sizes:
        column[size] = 1
    occurring = np.flatnonzero(column)
    for n, size in enumerate(occurring):
        column[size] = n
    counts = np.zeros((len(occurring), n_levels), np.int32)
    for zone in range(len(sizes)):
        counts[column[sizes[zone]], levels[zone] - 1] += 1
    return counts, occurring
