"""Showing what a model has learned, by drawing it."""
