"""Numbers and names as a page's text."""

import numpy as np


def short_name(name: str, most: int = 28) -> str:
    return name if len(name) <= most else f"{name[: most - 1]}…"


def format_ratio(ratio: float, low: float, high: float) -> str:
    if np.isnan(ratio):
        return "–"
    digits = 2 if high - low > 0.05 else 3 if high - low > 0.005 else 6  # a covariate in days has a ratio very near 1
    ratio_text, low_text, high_text = (
        f"{x:.{digits}f}" if 0.01 <= x < 1000 else f"{x:.1e}" for x in (ratio, low, high)
    )
    return f"{ratio_text} ({low_text}–{high_text})"
