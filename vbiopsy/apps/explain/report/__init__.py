"""The pages of `vbiopsy explain`."""
