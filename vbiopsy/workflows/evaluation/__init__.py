"""`vbiopsy evaluate`."""
