"""Scores against survival and binary outcomes."""
