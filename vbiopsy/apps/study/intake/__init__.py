"""Looking over a cohort before any work: writing its table, and checking it."""
