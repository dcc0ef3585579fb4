"""The command line: parses arguments and presents results."""
