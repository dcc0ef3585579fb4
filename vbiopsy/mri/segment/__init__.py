"""Tumor segmenters behind one interface."""
