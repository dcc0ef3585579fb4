"""The `vbiopsy explain` commands."""
