"""Running one piece of work for each patient, so that a crash, a hang or a lack of memory fails only that patient."""
