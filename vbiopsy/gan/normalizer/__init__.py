"""Stain normalization by a CycleGAN."""
