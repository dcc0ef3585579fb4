"""Embedding, redrawing, scoring and outlining slides, and training their scorers and detector."""
