"""Virtual biopsy for research."""
