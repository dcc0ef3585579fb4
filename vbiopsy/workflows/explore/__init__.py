"""`vbiopsy explore`: the answers that the page shows. Nothing here writes a file."""
