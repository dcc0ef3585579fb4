"""What a paper needs of a results folder: its patients, methods, references and checklist."""
