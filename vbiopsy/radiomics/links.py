"""Links: pairs of touching voxels that have the same gray level. Runs and zones are made of these."""

from typing import NamedTuple

import numpy as np

from vbiopsy.core.kernel import kernel
from vbiopsy.radiomics.region import DIRECTIONS, Batch, Region

_MARKS = np.arange(2**DIRECTIONS)
_LOWEST_BIT = np.bitwise_count(~_MARKS & (_MARKS - 1))


class Links(NamedTuple):
    marks: np.ndarray
    """On the region's grid: bit d says that a cell has the level of the one `region.line_steps[d]` ahead."""
    origins: np.ndarray
    """The cell from which each link starts."""
    directions: np.ndarray
    """Each link's d."""
    n_first: int
    """The list begins with the first link of every voxel that has any, in rising order."""


def find_links(grid: np.ndarray, region: Region) -> Links:
    voxels, steps = region.voxels, region.line_steps
    marks = np.zeros(len(grid), np.uint16)
    for batch in region.line_batches:
        _mark_links(grid, voxels, batch, 2 ** len(steps) - 1, marks)
    room = (len(steps) + 1) * len(voxels)
    origins, directions = np.empty(room, np.uint32), np.empty(room, np.uint8)
    count, n_first = _list_links(marks, voxels, origins, directions)
    return Links(marks, origins[:count], directions[:count], n_first)


@kernel
def _mark_links(grid: np.ndarray, voxels: np.ndarray, steps: Batch, used_bits: int, marks: np.ndarray) -> None:
    # Sweeping the whole grid in 16-bit vectors is faster than visiting the region's voxels one by one.
    for cell in range(np.uint64(voxels[0]), np.uint64(voxels[-1] + 1)):
        bits = np.uint16(0)
        for d in range(len(steps)):
            bits = np.uint16(bits | (1 << d if grid[cell + np.uint64(steps[d])] == grid[cell] else 0))
        marks[cell] = bits & used_bits


@kernel
def _list_links(marks: np.ndarray, voxels: np.ndarray, origins: np.ndarray, directions: np.ndarray) -> tuple[int, int]:
    """The list is a queue: a voxel gives up its lowest bit, and joins the end again if it has more."""
    # Always write, and move on only after a match: a branch here would be mispredicted too often.
    left = np.empty(len(origins), np.uint16)
    done = found = np.uint64(0)
    for n in range(len(voxels)):
        voxel = voxels[n]
        bits = marks[voxel]
        origins[found], left[found] = voxel, bits
        found += np.uint64(bits != 0)
    n_first = found
    while done < found:
        waiting = found
        for link in range(done, waiting):
            bits = left[link]
            directions[link], rest = _LOWEST_BIT[bits], np.uint16(bits & (bits - 1))
            origins[found], left[found] = origins[link], rest
            found += np.uint64(rest != 0)
        done = waiting
    return int(found), int(n_first)
