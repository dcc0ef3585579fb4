"""The page of `vbiopsy evaluate`."""
