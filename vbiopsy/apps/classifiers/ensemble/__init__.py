"""Several tile classifiers as one, with thresholds that turn their scores into calls."""
