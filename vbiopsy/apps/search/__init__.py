"""`vbiopsy search`: making an index, asking it, and judging it."""
