"""Gray level size zone matrix: connected zones of one level."""

import numpy as np

from vbiopsy.radiomics.features.distributions import mean_over_directions
from vbiopsy.radiomics.features.size_matrix import SizeMatrix
from vbiopsy.radiomics.kernel import kernel
from vbiopsy.radiomics.sample import Sample


def features(sample: Sample) -> dict[str, float]:
    zones = _zone_matrix(sample)
    return mean_over_directions(
        {
            "SmallAreaEmphasis": zones.emphasis(size=-2),
            "LargeAreaEmphasis": zones.emphasis(size=2),
            "LowGrayLevelZoneEmphasis": zones.emphasis(level=-2),
            "HighGrayLevelZoneEmphasis": zones.emphasis(level=2),
            "SmallAreaLowGrayLevelEmphasis": zones.emphasis(size=-2, level=-2),
            "SmallAreaHighGrayLevelEmphasis": zones.emphasis(size=-2, level=2),
            "LargeAreaLowGrayLevelEmphasis": zones.emphasis(size=2, level=-2),
            "LargeAreaHighGrayLevelEmphasis": zones.emphasis(size=2, level=2),
            "GrayLevelNonUniformity": zones.level_uniformity * zones.total,
            "GrayLevelNonUniformityNormalized": zones.level_uniformity,
            "SizeZoneNonUniformity": zones.size_uniformity * zones.total,
            "SizeZoneNonUniformityNormalized": zones.size_uniformity,
            "GrayLevelVariance": zones.level_variance,
            "ZoneVariance": zones.size_variance,
            "ZoneEntropy": zones.entropy,
            "ZonePercentage": zones.total / len(sample.region.voxels),
        }
    )


def _zone_matrix(sample: Sample) -> SizeMatrix:
    voxels = sample.region.voxels
    parent = np.empty(len(sample.grid), np.uint32)
    _join_links(voxels, *sample.links, sample.region.line_steps, parent)
    levels, sizes = _list_zones(sample.grid, voxels, parent)
    occurs = np.bincount(sizes) > 0
    distinct_sizes, column = np.flatnonzero(occurs), np.cumsum(occurs) - 1
    cells = (levels - 1) * len(distinct_sizes) + column[sizes]
    counts = np.bincount(cells, minlength=sample.n_levels * len(distinct_sizes))
    return SizeMatrix(counts.reshape(1, sample.n_levels, -1), distinct_sizes)


@kernel
def _join_links(
    voxels: np.ndarray, linked: np.ndarray, starts: np.ndarray, steps: np.ndarray, parent: np.ndarray
) -> None:
    """Rem's union-find: each zone becomes a tree, in which a parent never comes after its child."""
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


@kernel
def _list_zones(grid: np.ndarray, voxels: np.ndarray, parent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each zone's level and size. Going backwards, a voxel has its whole subtree's size when it is reached."""
    subtree = np.zeros(len(grid), np.int32)
    levels, sizes = np.empty(len(voxels), np.int64), np.empty(len(voxels), np.int64)
    zones = 0
    for n in range(len(voxels) - 1, -1, -1):
        voxel = voxels[n]
        size = subtree[voxel] + 1
        subtree[parent[voxel]] += size
        levels[zones], sizes[zones] = grid[voxel], size
        zones += parent[voxel] == voxel
    return levels[:zones], sizes[:zones]
