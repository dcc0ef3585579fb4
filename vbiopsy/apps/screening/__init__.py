"""`vbiopsy screen`: which markers can be told from histology, in which cohorts."""
