"""`vbiopsy models`."""
