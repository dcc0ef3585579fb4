"""Packs: a feature space with its generator and scorers."""
