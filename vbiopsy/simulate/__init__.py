"""Simulated studies and cohorts."""
