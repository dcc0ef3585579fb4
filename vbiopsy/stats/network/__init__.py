"""A discrete Bayesian network that joins scores with clinical factors."""
