"""Attention-MIL models that turn feature vectors into scores."""
