"""Checks of drawn tiles that work on plain arrays: their distribution, copies, and repeating artifacts."""
