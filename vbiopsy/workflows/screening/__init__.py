"""`vbiopsy screen`: reading its patients, and running it."""
