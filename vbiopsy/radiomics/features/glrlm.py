"""Gray level run length matrix: runs of one level along a line, for each of 13 directions."""

import numpy as np

from vbiopsy.core.kernel import kernel, subroutine
from vbiopsy.radiomics.features.size_matrix import size_statistics
from vbiopsy.radiomics.sample import Sample


def features(sample: Sample) -> dict[str, float]:
    region, links = sample.region, sample.links
    counts = np.empty((len(region.line_steps), region.longest_line, sample.n_levels), np.int32)
    longest = _count_runs(
        sample.grid, sample.histogram, region.line_steps, links.marks, links.origins, links.directions, counts
    )
    runs = size_statistics(counts, sizes=np.arange(1, longest + 1))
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


@kernel
def _count_runs(
    grid: np.ndarray,
    histogram: np.ndarray,
    steps: np.ndarray,
    marks: np.ndarray,
    origins: np.ndarray,
    directions: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Fill in `counts[direction, j - 1, i - 1]` up to the greatest length, and return that."""
    continued = _count_links(grid, steps, marks, origins, directions, counts)
    longest = _count_long_runs(grid, steps, marks, origins, directions, continued, counts)
    for d in range(len(steps)):  # the links, and then the voxels, that longer runs leave over
        for row in range(len(histogram)):
            for j in range(3, longest + 1):
                counts[d, 1, row] -= (j - 1) * counts[d, j - 1, row]
            counts[d, 0, row] = histogram[row]
            for j in range(2, longest + 1):
                counts[d, 0, row] -= j * counts[d, j - 1, row]
    return longest


@subroutine
def _count_links(
    grid: np.ndarray,
    steps: np.ndarray,
    marks: np.ndarray,
    origins: np.ndarray,
    directions: np.ndarray,
    counts: np.ndarray,
) -> np.ndarray:
    """Count every link as a run of two, and return those that another link continues."""
    counts[:, 1] = 0
    continued, found = np.empty(len(origins), np.uint32), np.uint64(0)
    for link in range(len(origins)):
        origin, d = origins[link], directions[link]
        goes_on = marks[np.uint32(origin + steps[d])] >> d & 1
        counts[d, 1, np.uint16(grid[origin] - 1)] += 1
        continued[found] = link  # always write, and move on after a match: a branch would be mispredicted too often
        found += np.uint64(goes_on)
    return continued[:found]


@subroutine
def _count_long_runs(
    grid: np.ndarray,
    steps: np.ndarray,
    marks: np.ndarray,
    origins: np.ndarray,
    directions: np.ndarray,
    continued: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Runs of three or more grow together from their first link, by a voxel a round. Returns the greatest length."""
    ends, ways, growing = np.empty(len(continued), np.uint32), np.empty(len(continued), np.uint8), np.uint64(0)
    for link in continued:
        origin, d = origins[link], directions[link]
        ends[growing], ways[growing] = origin + 2 * steps[d], d
        growing += np.uint64(~marks[np.uint32(origin - steps[d])] >> d & 1)
    length = 2
    while growing:
        length += 1
        counts[:, length - 1] = 0
        kept = np.uint64(0)
        for run in range(growing):
            end, d = ends[run], ways[run]
            goes_on = marks[end] >> d & 1
            counts[d, np.uint64(length - 1), np.uint16(grid[end] - 1)] += 1 - goes_on
            ends[kept], ways[kept] = end + steps[d], d
            kept += np.uint64(goes_on)
        growing = kept
    return length
