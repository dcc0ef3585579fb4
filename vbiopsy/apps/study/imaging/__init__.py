"""Masks and radiomics for each patient."""
