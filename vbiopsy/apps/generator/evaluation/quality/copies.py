"""Whether a drawn tile is a copy of a real one: flipped, turned, shifted or recolored.

A good reconstruction has its source's features without being a copy, so features only propose candidates. The verdict
comes from the pixels: whether the same nuclei lie in the same places.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import fft, ndimage

from vbiopsy.gan.fidelity import ROWS_AT_ONCE, nearest_rows

COPY_SIMILARITY = 0.8
PATTERN_PX = 48
FEATURE_CANDIDATES = 6
FINE_PX = 0.7
COARSE_PX = 3.0
NOISE_LEVELS = 3.0
# A lone fold or speck on glass matches many others. Patterns with less detail than this share of a tile count as less.
LEAST_DETAIL = 0.1


@dataclass(frozen=True)
class Matches:
    """For each tile, the known tile that it resembles most."""

    known_row: np.ndarray
    similarity: np.ndarray
    """Correlation of fine detail where the two overlap, at the best orientation and shift."""

    @property
    def copies(self) -> np.ndarray:
        return self.similarity >= COPY_SIMILARITY


def find_copies(
    tiles: Iterable[np.ndarray],
    known: Iterable[np.ndarray],
    features: np.ndarray | None = None,
    known_features: np.ndarray | None = None,
) -> Matches:
    """Compare uint8 tiles with all the `known` ones in eight orientations.

    The best of those and, given features, the few nearest in features are also tried at shifts of up to half a tile.
    """
    ours, theirs = (np.stack([_pattern(tile) for tile in each]) for each in (tiles, known))
    candidates = _best_aligned(ours, theirs)[:, None]
    if features is not None and known_features is not None:
        candidates = np.hstack([candidates, nearest_rows(features, known_features, FEATURE_CANDIDATES)[0]])
    scores = np.array([_best_shifted(pattern, theirs[rows]) for pattern, rows in zip(ours, candidates, strict=True)])
    return Matches(candidates[np.arange(len(ours)), scores.argmax(1)], scores.max(1))


def _pattern(tile: np.ndarray) -> np.ndarray:
    """Detail at the scale of nuclei, with the local contrast evened out."""
    gray = Image.fromarray(tile).convert("F").resize((PATTERN_PX, PATTERN_PX), Image.Resampling.LANCZOS)
    detail = ndimage.gaussian_filter(gray, FINE_PX) - ndimage.gaussian_filter(gray, COARSE_PX)
    return detail / np.sqrt(ndimage.gaussian_filter(detail**2, COARSE_PX) + NOISE_LEVELS**2)


def _orientations(patterns: np.ndarray) -> np.ndarray:
    sides = patterns, patterns[..., ::-1]
    return np.stack([np.rot90(side, turns, (-2, -1)) for side in sides for turns in range(4)])


def _best_aligned(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    flat = theirs.reshape(len(theirs), -1)
    units = flat / np.sqrt(np.maximum((flat**2).sum(1, keepdims=True), LEAST_DETAIL * PATTERN_PX**2))
    batches = (_orientations(ours[start : start + ROWS_AT_ONCE]) for start in range(0, len(ours), ROWS_AT_ONCE))
    return np.concatenate([(batch.reshape(*batch.shape[:2], -1) @ units.T).max(0).argmax(1) for batch in batches])


def _best_shifted(pattern: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Each candidate's highest normalized cross-correlation. Padding by half keeps those shifts from wrapping."""
    size = (PATTERN_PX * 3 // 2,) * 2
    turned = _orientations(pattern)[:, None]

    def correlate(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return fft.irfft2(fft.rfft2(first, size) * fft.rfft2(second, size).conj(), size)

    whole = np.ones_like(pattern)
    least = LEAST_DETAIL * PATTERN_PX**2
    energies = np.maximum(correlate(turned**2, whole), least) * np.maximum(correlate(whole, candidates**2), least)
    return (correlate(turned, candidates) / np.sqrt(energies)).max((0, 2, 3))
