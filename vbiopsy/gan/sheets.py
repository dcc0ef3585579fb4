"""Pictures of many tiles."""

import numpy as np

GAP_PX = 4


def paired_sheet(real: np.ndarray, drawn: np.ndarray, columns: int) -> np.ndarray:
    """Rows of real tiles, each above the row of their reconstructions. All arrays are uint8 RGB."""
    side_px = real.shape[1]
    across_px, down_px = side_px + GAP_PX, 2 * side_px + 4 * GAP_PX
    rows = -(-len(real) // columns)
    sheet = np.full((rows * down_px - 3 * GAP_PX, columns * across_px - GAP_PX, 3), 255, np.uint8)
    for number, pair in enumerate(zip(real, drawn, strict=True)):
        top, left = number // columns * down_px, number % columns * across_px
        for offset, tile in zip((0, across_px), pair, strict=True):
            sheet[top + offset : top + offset + side_px, left : left + side_px] = tile
    return sheet
