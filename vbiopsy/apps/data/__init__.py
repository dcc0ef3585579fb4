"""Public cohorts of the NCI Imaging Data Commons: what there is, and fetching one as a cohort table."""
