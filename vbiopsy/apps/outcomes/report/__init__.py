"""The pages of an outcome analysis."""
