"""The virtual biopsy study: from a cohort to masks, radiomics, a model, mosaics and scores."""
