"""`vbiopsy train segmenter`."""
