"""Each row's closest other rows. scikit-learn's are the same, but importing it takes most of a second."""

import numpy as np

_ROWS_AT_ONCE = 256


def closest_others(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Euclidean distances and row numbers, each [rows, count], the closest first."""
    values = values.astype(float)
    lengths = np.einsum("ij,ij->i", values, values)
    distances, neighbors = np.empty((len(values), count)), np.empty((len(values), count), int)
    for start in range(0, len(values), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        squares = lengths[rows, None] - 2 * (values[rows] @ values.T) + lengths
        np.fill_diagonal(squares[:, rows], np.inf)
        for place in range(count):
            found = squares.argmin(axis=1)
            cells = np.arange(len(found)), found
            neighbors[rows, place], distances[rows, place] = found, np.sqrt(squares[cells].clip(0))
            squares[cells] = np.inf
    return distances, neighbors
