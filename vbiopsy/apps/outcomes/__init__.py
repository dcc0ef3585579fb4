"""Scores against survival and other outcomes."""
