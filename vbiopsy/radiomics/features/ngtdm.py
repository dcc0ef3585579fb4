"""Neighboring gray tone difference matrix: how far each level lies from the mean of its neighbors."""

import numpy as np

from vbiopsy.core.kernel import kernel
from vbiopsy.radiomics.sample import Sample

_FLAT_COARSENESS = 1e6


def features(sample: Sample) -> dict[str, float]:
    region = sample.region
    around, differences = region.neighbor_sums(sample.grid, sample.n_levels), np.zeros(sample.n_levels)
    _sum_differences(sample.levels, region.voxels, around, region.neighbor_counts, differences)
    coarseness, contrast, busyness, complexity, strength = _from_differences(sample.histogram, differences)
    return {
        "Coarseness": coarseness,
        "Contrast": contrast,
        "Busyness": busyness,
        "Complexity": complexity,
        "Strength": strength,
    }


@kernel
def _from_differences(histogram: np.ndarray, s: np.ndarray) -> tuple[float, float, float, float, float]:
    n_voxels = present = 0
    for count in histogram:
        n_voxels += count
        present += count > 0
    weighted = total = contrast = busyness = complexity = strength = 0.0
    for a in range(len(s)):
        if not histogram[a]:
            continue
        p = histogram[a] / n_voxels
        weighted += p * s[a]
        total += s[a]
        for b in range(a):  # each pair of levels counts both ways
            if histogram[b]:
                q = histogram[b] / n_voxels
                contrast += 2 * p * q * (a - b) ** 2
                busyness += 2 * abs((a + 1) * p - (b + 1) * q)
                complexity += 2 * (a - b) * (p * s[a] + q * s[b]) / (p + q)
                strength += 2 * (p + q) * (a - b) ** 2
    return (
        1 / weighted if weighted else _FLAT_COARSENESS,
        contrast / (present * (present - 1)) * total / n_voxels if present > 1 else 0.0,
        weighted / busyness if busyness else 0.0,
        complexity / n_voxels,
        strength / total if total else 0.0,
    )


@kernel
def _sum_differences(
    levels: np.ndarray, voxels: np.ndarray, around: np.ndarray, neighbor_counts: np.ndarray, s: np.ndarray
) -> None:
    """s(i): the sum of |i − mean level of the neighbors| over the voxels of level i that have any."""
    for n in range(len(voxels)):
        level, count = levels[n], neighbor_counts[n]
        s[np.uint16(level - 1)] += abs(np.int64(level) * count - np.int64(around[voxels[n]])) / max(count, 1)
