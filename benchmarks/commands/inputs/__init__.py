"""Seeded inputs. Each `write_` function fills a folder."""

SEED = 7_391_482
"""No training, test or other benchmark uses it."""
