"""Radiomic features, with pyradiomics' names and values."""

from vbiopsy.radiomics.extraction import extract, extract_study
from vbiopsy.radiomics.settings import RadiomicsSettings

__all__ = ["RadiomicsSettings", "extract", "extract_study"]
