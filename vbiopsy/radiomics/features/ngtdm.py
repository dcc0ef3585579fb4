"""Neighboring gray tone difference matrix: how far each level lies from the mean of its neighbors."""

import numpy as np

from vbiopsy.radiomics.kernel import kernel
from vbiopsy.radiomics.sample import Sample

_FLAT_COARSENESS = 1e6


def features(sample: Sample) -> dict[str, float]:
    region, n_voxels = sample.region, len(sample.region.voxels)
    differences = _sum_differences(sample.grid, region.voxels, region.steps, region.neighbor_counts, sample.n_levels)
    present = np.flatnonzero(sample.histogram)
    i, p, s = present + 1.0, sample.histogram[present] / n_voxels, differences[present]
    contrast, busyness, complexity, strength = _sums_over_level_pairs(i, p, s)
    weighted, total, level_pairs = p @ s, s.sum(), len(i) * (len(i) - 1)
    return {
        "Coarseness": 1 / weighted if weighted else _FLAT_COARSENESS,
        "Contrast": contrast / level_pairs * total / n_voxels if level_pairs else 0,
        "Busyness": weighted / busyness if busyness else 0,
        "Complexity": complexity / n_voxels,
        "Strength": strength / total if total else 0,
    }


@kernel
def _sums_over_level_pairs(i: np.ndarray, p: np.ndarray, s: np.ndarray) -> tuple[float, float, float, float]:
    contrast = busyness = complexity = strength = 0.0
    for a in range(len(i)):
        for b in range(len(i)):
            contrast += p[a] * p[b] * (i[a] - i[b]) ** 2
            busyness += abs(i[a] * p[a] - i[b] * p[b])
            complexity += abs(i[a] - i[b]) * (p[a] * s[a] + p[b] * s[b]) / (p[a] + p[b])
            strength += (p[a] + p[b]) * (i[a] - i[b]) ** 2
    return contrast, busyness, complexity, strength


@kernel
def _sum_differences(
    grid: np.ndarray, voxels: np.ndarray, steps: np.ndarray, neighbor_counts: np.ndarray, n_levels: int
) -> np.ndarray:
    """s(i): the sum of |i − mean level of the neighbors| over the voxels of level i that have any."""
    first, last = voxels[0], voxels[-1] + 1
    around = np.zeros(last - first, np.uint32)
    for step in steps:
        ahead, behind = grid[first + step :], grid[first - step :]
        for n in range(len(around)):
            around[n] += np.uint16(ahead[n] + behind[n])
    s = np.zeros(n_levels + 1)
    for n in range(len(voxels)):
        level, count = grid[voxels[n]], neighbor_counts[n]
        s[level] += abs(np.int64(level) * count - np.int64(around[voxels[n] - first])) / max(count, 1)
    return s[1:]
