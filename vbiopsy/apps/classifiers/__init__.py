"""Training and applying tile classifiers and their ensembles."""
