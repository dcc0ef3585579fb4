"""`vbiopsy explore`: a page on this machine for browsing results. Nothing here writes a file."""
