"""The transforms of Winograd's method (Lavin and Gray, 2016), for 3×3 filters.

Each cell of 4×4 output pixels is a product of polynomials. The 6×6 pixels around it and the filters are both evaluated
at the points 0, ±A, ±B and infinity along each axis, multiplied there, and interpolated back.
"""

from typing import Any

import numpy as np

from vbiopsy.core.kernel import kernel, subroutine

CELL_PX, POINTS = 4, 36
_A, _B = np.float32(5 / 8), np.float32(3 / 2)
"""The usual points 1 and 2 round four times as much."""
_AA, _BB = _A * _A, _B * _B


def filter_transform() -> np.ndarray:
    """[36, 9]: from a filter's taps to its values at the points, with the divisions that `interpolate` leaves out."""
    points = np.array([0, _A, -_A, _B, -_B], float)
    gaps = (points[:, None] - points + np.eye(len(points))).prod(axis=1)
    along_one_axis = np.vstack([np.vander(points, 3, increasing=True) / gaps[:, None], [0, 0, 1]])
    return np.kron(along_one_axis, along_one_axis)


@subroutine
def _at_points(d0: Any, d1: Any, d2: Any, d3: Any, d4: Any, d5: Any) -> tuple[Any, ...]:
    even_a, odd_a = d4 - _BB * d2, _A * (d3 - _BB * d1)
    even_b, odd_b = d4 - _AA * d2, _B * (d3 - _AA * d1)
    at_zero, at_infinity = even_a - _AA * (d2 - _BB * d0), d5 - _BB * d3 - _AA * (d3 - _BB * d1)
    return at_zero, even_a + odd_a, even_a - odd_a, even_b + odd_b, even_b - odd_b, at_infinity


@subroutine
def _from_points(m0: Any, m1: Any, m2: Any, m3: Any, m4: Any, m5: Any) -> tuple[Any, ...]:
    even_a, odd_a, even_b, odd_b = m1 + m2, _A * (m1 - m2), m3 + m4, _B * (m3 - m4)
    return m0 + even_a + even_b, odd_a + odd_b, _AA * even_a + _BB * even_b, _AA * odd_a + _BB * odd_b + m5


@kernel
def evaluate(maps: np.ndarray, top: int, values: np.ndarray) -> None:
    """[n, h, w, channels] into [n, bands, cells across, 36, channels], for the bands of cells from the row `top` on.

    Each innermost loop runs along memory, so that it is vectorized.
    """
    count, height, width, channels = maps.shape
    length = width * channels
    blank, padded = np.zeros(length, np.float32), np.zeros((6, length + 2 * channels), np.float32)
    s = padded.reshape(6 * (width + 2), channels)
    for plane in range(count):
        rows = maps[plane].reshape(height, length)
        for band in range(values.shape[1]):
            y = top + CELL_PX * band
            above = rows[y - 1] if y else blank
            below = rows[y + CELL_PX] if y + CELL_PX < height else blank
            for k in range(length):
                column = _at_points(above[k], rows[y, k], rows[y + 1, k], rows[y + 2, k], rows[y + 3, k], below[k])
                p, j = padded, k + channels
                p[0, j], p[1, j], p[2, j], p[3, j], p[4, j], p[5, j] = column
            for point in range(6):
                for cell in range(width // CELL_PX):
                    v, x = values[plane, band, cell, 6 * point :], point * (width + 2) + CELL_PX * cell
                    for c in range(channels):
                        row = _at_points(s[x, c], s[x + 1, c], s[x + 2, c], s[x + 3, c], s[x + 4, c], s[x + 5, c])
                        v[0, c], v[1, c], v[2, c], v[3, c], v[4, c], v[5, c] = row


@kernel
def interpolate(products: np.ndarray, top: int, maps: np.ndarray) -> None:
    """The way back from `evaluate`."""
    count, height, width, channels = maps.shape
    length = width * channels
    p = np.empty((6, length), np.float32)
    s = p.reshape(6 * width, channels)
    for plane in range(count):
        rows = maps[plane].reshape(height, length)
        for band in range(products.shape[1]):
            for point in range(6):
                for cell in range(width // CELL_PX):
                    m, x = products[plane, band, cell, 6 * point :], point * width + CELL_PX * cell
                    for c in range(channels):
                        row = _from_points(m[0, c], m[1, c], m[2, c], m[3, c], m[4, c], m[5, c])
                        s[x, c], s[x + 1, c], s[x + 2, c], s[x + 3, c] = row
            y = top + CELL_PX * band
            for k in range(length):
                column = _from_points(p[0, k], p[1, k], p[2, k], p[3, k], p[4, k], p[5, k])
                rows[y, k], rows[y + 1, k], rows[y + 2, k], rows[y + 3, k] = column
