"""The weakly supervised tumor detector: `vbiopsy train detector` and `vbiopsy detect`."""
