"""Training segmenters, generators and scorers."""
