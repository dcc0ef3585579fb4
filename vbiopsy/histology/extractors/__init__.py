"""Frozen feature extractors, built through timm."""

from vbiopsy.histology.extractors.catalog import PUBLISHED, published_space
from vbiopsy.histology.extractors.extractor import Extractor, load_extractor, timm_space

__all__ = ["PUBLISHED", "Extractor", "load_extractor", "published_space", "timm_space"]
