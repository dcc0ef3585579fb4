"""Gray level run length matrix: runs of one level along a line, for each of 13 directions."""

import numpy as np

from vbiopsy.radiomics.features.size_matrix import size_statistics
from vbiopsy.radiomics.kernel import kernel
from vbiopsy.radiomics.sample import Sample


def features(sample: Sample) -> dict[str, float]:
    counts = _run_matrix(sample)
    runs = size_statistics(counts, sizes=np.arange(1, counts.shape[1] + 1))
    return {
        "ShortRunEmphasis": runs.small,
        "LongRunEmphasis": runs.large,
        "LowGrayLevelRunEmphasis": runs.low,
        "HighGrayLevelRunEmphasis": runs.high,
        "ShortRunLowGrayLevelEmphasis": runs.small_low,
        "ShortRunHighGrayLevelEmphasis": runs.small_high,
        "LongRunLowGrayLevelEmphasis": runs.large_low,
        "LongRunHighGrayLevelEmphasis": runs.large_high,
        "GrayLevelNonUniformity": runs.level_nonuniformity,
        "GrayLevelNonUniformityNormalized": runs.level_nonuniformity_normalized,
        "RunLengthNonUniformity": runs.size_nonuniformity,
        "RunLengthNonUniformityNormalized": runs.size_nonuniformity_normalized,
        "GrayLevelVariance": runs.level_variance,
        "RunVariance": runs.size_variance,
        "RunEntropy": runs.entropy,
        "RunPercentage": runs.groups / len(sample.region.voxels),
    }


def _run_matrix(sample: Sample) -> np.ndarray:
    steps = sample.region.line_steps
    reaching = np.zeros((len(steps), sample.region.longest_line, sample.n_levels), np.int32)
    longest = _count_reaching(sample.grid, *sample.links, steps, reaching)
    reaching[:, 0] = sample.histogram - reaching[:, 1:longest].sum(axis=1)
    return reaching[:, :longest] - reaching[:, 1 : longest + 1]


@kernel
def _count_reaching(
    grid: np.ndarray, linked: np.ndarray, starts: np.ndarray, steps: np.ndarray, reaching: np.ndarray
) -> int:
    """Count in `reaching[direction, j - 1, i - 1]` the runs at least j > 1 long, and return the greatest length."""
    preceding = np.zeros(len(grid), np.uint16)
    longest = 1
    for direction, step in enumerate(steps):
        links, preceding_next = linked[starts[direction] : starts[direction + 1]], preceding[step:]
        for voxel in links:
            n = preceding[voxel] + 1
            preceding_next[voxel] = n
            reaching[direction, n, grid[voxel] - 1] += 1
            longest = max(longest, int(n) + 1)
        for voxel in links:
            preceding_next[voxel] = 0
    return longest
