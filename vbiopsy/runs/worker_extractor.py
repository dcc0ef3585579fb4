"""The extractor that a worker keeps from one patient to the next."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from vbiopsy.core.space import FeatureSpace

if TYPE_CHECKING:
    from vbiopsy.histology.extractors import Extractor


@lru_cache(maxsize=1)
def worker_extractor(space: FeatureSpace, device: str, weights: Path | None) -> "Extractor":
    from vbiopsy.core.device import pick_device
    from vbiopsy.histology.extractors import load_extractor

    return load_extractor(space, weights and weights.expanduser()).to(pick_device(device))
