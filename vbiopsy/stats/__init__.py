"""Agreement, survival and other statistics, on arrays and tables."""
