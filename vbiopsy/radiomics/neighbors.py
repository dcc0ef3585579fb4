"""Sums over the neighbors of every cell of a flat grid."""

import numpy as np

from vbiopsy.core.kernel import kernel, subroutine


@kernel
def sum_neighbors(grid: np.ndarray, strides: np.ndarray, distances: np.ndarray, sums: np.ndarray) -> None:
    """The neighbors at one distance are a cube less the next smaller one. `sums` starts as zeros.

    The grid is unsigned, so a cube's sum may wrap around as long as the result fits.
    """
    for reach in distances:
        outer, inner = _sum_cubes(grid, strides, reach), _sum_cubes(grid, strides, reach - 1)
        for n in range(len(sums)):
            sums[n] += outer[n] - inner[n]


@subroutine
def _sum_cubes(cells: np.ndarray, strides: np.ndarray, reach: int) -> np.ndarray:
    """One axis after the other: 3 passes in the place of 26. Cells in the grid's border get no meaningful sum."""
    for stride in strides:
        lines = cells
        for step in range(stride, (reach + 1) * stride, stride):
            longer = np.empty(len(cells), cells.dtype)
            ahead, earlier, target = cells[2 * step :], lines[step:], longer[step:]
            for n in range(len(ahead)):
                target[n] = cells[n] + earlier[n] + ahead[n]
            lines = longer
        cells = lines
    return cells
