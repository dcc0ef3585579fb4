"""From tables of radiomics and histology to predictions, statistics and a model."""
