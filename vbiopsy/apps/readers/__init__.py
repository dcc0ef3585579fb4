"""Reader studies: a blinded sheet, its key, and what the answers show."""
