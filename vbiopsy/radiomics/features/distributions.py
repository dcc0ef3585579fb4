"""What the entropies of several classes share."""

import numpy as np

TIMES_LOG2 = np.arange(2048) * np.log2(np.arange(2048).clip(1))
"""Most cells of a texture matrix hold a small count c, and looking up c log2 c is several times faster."""
