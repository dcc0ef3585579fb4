"""Slides, tiles, feature extractors and bags."""
