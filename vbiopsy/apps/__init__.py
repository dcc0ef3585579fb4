"""One folder a feature: its options, commands, report and own algorithms."""
