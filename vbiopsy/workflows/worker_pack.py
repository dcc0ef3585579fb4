"""The pack that a worker keeps from one patient to the next."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from vbiopsy.core.space import FeatureSpace

if TYPE_CHECKING:
    from vbiopsy.packs.pack import Pack


@lru_cache(maxsize=1)
def worker_pack(folder: Path, space: FeatureSpace, device: str, weights: Path | None) -> "Pack":
    """The space is part of the key for a cluster's workers, which may outlive the pack in that folder."""
    from vbiopsy.packs.pack import load_pack

    return load_pack(folder, device, weights)
