"""Whether vectors that do not record their feature space can be in a pack's. Several extractors give 768 numbers."""

from pathlib import Path

import numpy as np

from vbiopsy.core.errors import InputError
from vbiopsy.gan.stored import WEIGHTS_FILE
from vbiopsy.learn.weights import read_tensors
from vbiopsy.packs.manifest import GENERATOR_FOLDER, is_bundled, named_packs, read_manifest

UNLIKE_BELOW, ALIKE_ABOVE = 0.2, 0.7
"""Cosines with the mean of a pack's training tiles. H&E in its space gives over 0.7, and another space about 0."""


def require_like_pack(vectors: np.ndarray, pack: Path, source: str) -> None:
    """Only the bundled packs are known well enough: vectors must be like such a pack's, and unlike the others'."""
    whole, own = vectors[np.isfinite(vectors).all(axis=1)], read_manifest(pack)
    for folder in filter(is_bundled, named_packs().values()):
        bundled = read_manifest(folder)
        if not len(whole) or bundled.space.feature_dim != whole.shape[1]:
            continue
        typical = read_tensors(folder / GENERATOR_FOLDER / WEIGHTS_FILE)["feature_mean"].double().numpy()
        likeness = _cosine(whole.mean(axis=0), typical)
        if not bundled.space.differences(own.space) and likeness < UNLIKE_BELOW:
            raise InputError(
                f"the vectors of {source} are unlike any from the extractor of the pack {own.name} (cosine "
                f"{likeness:.2f} with its typical tile); name their own pack with --pack, such as histoxgan-ctranspath"
            )
        if bundled.space.extractor != own.space.extractor and likeness > ALIKE_ABOVE:
            raise InputError(
                f"the vectors of {source} are from the extractor of the pack {bundled.name}, not of {own.name} "
                f"(cosine {likeness:.2f} with its typical tile); give --pack {bundled.name}"
            )


def _cosine(first: np.ndarray, second: np.ndarray) -> float:
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) or 1))
