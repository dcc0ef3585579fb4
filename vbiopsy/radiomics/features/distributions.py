"""What several classes ask of a discrete distribution."""

import numpy as np

EPSILON = float(np.spacing(1))

LOG2 = np.log2(np.arange(2048).clip(1))
"""Most cells of a texture matrix hold a small count, and looking up its logarithm is several times faster."""


def entropy(p: np.ndarray) -> np.ndarray:
    """In bits, along the last axis."""
    return -np.vecdot(p, np.log2(p + EPSILON))
