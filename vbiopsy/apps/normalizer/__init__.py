"""`vbiopsy train normalizer`."""
