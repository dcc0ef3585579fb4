"""The map from radiomics to histology features, and its cross-validation."""
