"""Ensembles, augmented classifiers, their application, and the cores that they learn from."""
