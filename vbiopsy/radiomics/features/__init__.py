"""The feature classes, one a file. Formulas and names follow the pyradiomics documentation."""
