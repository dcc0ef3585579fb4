"""`vbiopsy network`."""
