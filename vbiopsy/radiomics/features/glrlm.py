"""Gray level run length matrix: runs of one level along a line, for each of 13 directions."""

import numpy as np

from vbiopsy.radiomics.features.distributions import mean_over_directions
from vbiopsy.radiomics.features.size_matrix import SizeMatrix
from vbiopsy.radiomics.kernel import kernel
from vbiopsy.radiomics.sample import Sample


def features(sample: Sample) -> dict[str, float]:
    runs = _run_matrix(sample)
    return mean_over_directions(
        {
            "ShortRunEmphasis": runs.emphasis(size=-2),
            "LongRunEmphasis": runs.emphasis(size=2),
            "LowGrayLevelRunEmphasis": runs.emphasis(level=-2),
            "HighGrayLevelRunEmphasis": runs.emphasis(level=2),
            "ShortRunLowGrayLevelEmphasis": runs.emphasis(size=-2, level=-2),
            "ShortRunHighGrayLevelEmphasis": runs.emphasis(size=-2, level=2),
            "LongRunLowGrayLevelEmphasis": runs.emphasis(size=2, level=-2),
            "LongRunHighGrayLevelEmphasis": runs.emphasis(size=2, level=2),
            "GrayLevelNonUniformity": runs.level_uniformity * runs.total,
            "GrayLevelNonUniformityNormalized": runs.level_uniformity,
            "RunLengthNonUniformity": runs.size_uniformity * runs.total,
            "RunLengthNonUniformityNormalized": runs.size_uniformity,
            "GrayLevelVariance": runs.level_variance,
            "RunVariance": runs.size_variance,
            "RunEntropy": runs.entropy,
            "RunPercentage": runs.total / len(sample.region.voxels),
        }
    )


def _run_matrix(sample: Sample) -> SizeMatrix:
    steps = sample.region.line_steps
    places = np.zeros((sample.region.longest_line, len(steps), sample.n_levels), np.int32)
    longest = _count_places(sample.grid, *sample.links, steps, places)
    places[0] = sample.histogram - places[1:longest].sum(axis=0)
    # A run of length j has a voxel in place j and none in place j + 1.
    counts = places[:longest] - places[1 : longest + 1]
    return SizeMatrix(np.moveaxis(counts, 0, 2), sizes=np.arange(1, longest + 1))


@kernel
def _count_places(
    grid: np.ndarray, linked: np.ndarray, starts: np.ndarray, steps: np.ndarray, places: np.ndarray
) -> int:
    """Count in `places[n, direction, level - 1]` the voxels that follow n > 0 others in a run; return the longest."""
    place = np.zeros(len(grid), np.uint16)
    longest = 1
    for direction, step in enumerate(steps):
        links, place_ahead = linked[starts[direction] : starts[direction + 1]], place[step:]
        for voxel in links:
            n = place[voxel] + 1
            place_ahead[voxel] = n
            places[n, direction, grid[voxel] - 1] += 1
            longest = max(longest, n + 1)
        for voxel in links:
            place_ahead[voxel] = 0
    return longest
