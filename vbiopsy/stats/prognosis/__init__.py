"""Penalized prognostic models, and their validation on patients that they were not fitted to."""
