"""Gray level size zone matrix: connected zones of one level."""

import numpy as np

from vbiopsy.core.kernel import kernel
from vbiopsy.radiomics.features.size_matrix import size_statistics
from vbiopsy.radiomics.sample import Sample


def features(sample: Sample) -> dict[str, float]:
    region, links = sample.region, sample.links
    joined = np.zeros(len(sample.grid), np.uint32)
    _join_links(region.line_steps, links.origins, links.directions, links.n_first, joined)
    counts, sizes = _zone_matrix(sample.grid, region.voxels, joined, sample.histogram)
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
    steps: np.ndarray, origins: np.ndarray, directions: np.ndarray, n_first: int, joined: np.ndarray
) -> None:
    """Union-find. In the end, `joined` holds at one voxel of each zone how many others the zone has."""
    parent = np.empty(len(joined), np.uint32)
    for cell in range(len(parent)):
        parent[cell] = cell
    for back in range(n_first):  # going backwards, a first link joins a lone voxel to a tree whose root is at hand
        first = np.uint64(n_first - 1 - back)
        origin = origins[first]
        parent[origin] = root = parent[np.uint32(origin + steps[directions[first]])]
        joined[root] += 1
    for link in range(np.uint64(n_first), np.uint64(len(origins))):
        a, b = parent[origins[link]], parent[np.uint32(origins[link] + steps[directions[link]])]
        if a == b:
            continue
        while parent[a] != a:
            parent[a] = parent[parent[a]]
            a = parent[a]
        while parent[b] != b:
            parent[b] = parent[parent[b]]
            b = parent[b]
        child, root = min(a, b), max(a, b)
        moved = joined[child] + (child != root)
        parent[child], joined[child] = root, 0
        joined[root] += moved


@kernel
def _zone_matrix(
    grid: np.ndarray, voxels: np.ndarray, joined: np.ndarray, histogram: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Counts with a column for size 1 and for each other size that occurs, and those sizes."""
    roots, found = np.empty(len(voxels), np.uint32), np.uint64(0)  # of the zones with more than one voxel
    for n in range(len(voxels)):
        roots[found] = voxel = voxels[n]
        found += np.uint64(joined[voxel] != 0)
    most = 0
    for n in range(found):
        most = max(most, joined[roots[n]])
    column, sizes, columns = np.zeros(most + 1, np.uint32), np.empty(most + 1, np.int64), 0
    column[0] = 1
    for n in range(found):
        column[joined[roots[n]]] = 1
    for others in range(len(column)):
        if column[others]:
            column[others], sizes[columns] = columns, others + 1
            columns += 1
    counts = np.zeros((columns, len(histogram)), np.int32)
    for n in range(found):
        counts[column[joined[roots[n]]], np.uint16(grid[roots[n]] - 1)] += 1
    for row in range(len(histogram)):  # the voxels that are left are zones by themselves
        counts[0, row] = histogram[row]
        for larger in range(1, columns):
            counts[0, row] -= sizes[larger] * counts[larger, row]
    return counts, sizes[:columns]
