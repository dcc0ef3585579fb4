"""Embedding, redrawing and scoring slides, tiles and vectors."""
