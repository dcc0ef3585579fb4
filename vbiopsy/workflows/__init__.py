"""One function a command. The only layer that knows about folders of results."""
