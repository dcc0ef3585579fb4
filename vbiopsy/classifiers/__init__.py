"""Weakly supervised tile models: a backbone with one head for each target."""
