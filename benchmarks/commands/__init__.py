"""Times every command, beside release 0.2.0 and a bare `import torch`."""
