"""HistoXGAN beside the paper's three comparators."""
