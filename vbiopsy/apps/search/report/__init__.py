"""The pages of `vbiopsy search`."""
