"""The pages of classifiers and ensembles."""
