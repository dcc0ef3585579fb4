"""What every command runs on: options, settings, results folders, workers and resuming."""
