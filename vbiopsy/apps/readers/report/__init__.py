"""What the readers of a study see, and the report of their answers."""
