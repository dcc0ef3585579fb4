"""Changes of contrast that make a patch less like the simulator's. All work in place.

A part is a patch or a background's signals. It begins with the three phases and the share that is tumor.
"""

import numpy as np

_SUPPRESSED = 0.7
"""Darker fat is told from parenchyma by its signal alone."""


def vary_fat(patch: np.ndarray, signals: np.ndarray, mound: np.ndarray, rng: np.random.Generator) -> None:
    """Real fat enhances in specks, and where the chest is dim it is the tissue that sets the scale."""
    in_breast = patch[0][mound]
    if not in_breast.size:
        return
    fat = max(float(np.quantile(in_breast[::7], 0.2)), 0.05)
    if rng.random() < 0.3:
        uptake = rng.uniform(0.05, 0.4) * np.array([1, rng.uniform(0.9, 1.5)], np.float32)
        specks = np.exp(rng.uniform(0, 0.9) * rng.standard_normal(patch.shape[1:], np.float32)) * 0.8
        patch[1:3] += np.multiply.outer(uptake, _fat_signal(patch, fat) * specks)
        signals[1:3] += np.multiply.outer(uptake, _fat_signal(signals, fat))
    if rng.random() < 0.35:
        gain = float(np.clip(rng.uniform(0.5, 1.1) / fat, 1, 4))
        patch[:3] *= gain
        signals[:3] *= gain


def _fat_signal(part: np.ndarray, fat: float) -> np.ndarray:
    """The signal of normal tissue that is about as bright as `fat`, and 0 in the rest."""
    return part[0] * np.clip(2 - np.abs(part[0] / fat - 1) * 2, 0, 1) * (1 - part[3]) * (fat < _SUPPRESSED)


def vary_contrast(parts: list[np.ndarray], rng: np.random.Generator, still_share: float) -> None:
    """Alike for all parts. In `still_share` of the calls, little but the tumor enhances afterwards."""
    normal_uptake = rng.uniform(0, 0.3) if rng.random() < still_share else 1
    uptake, gain = rng.uniform(0.75, 1.25), float(np.exp(rng.normal(0, 0.3)))
    one_phase = rng.random() < 0.05  # as in a study with one post-contrast phase
    for part in parts:
        part[1:3] = part[0] + (part[1:3] - part[0]) * (uptake * np.maximum(part[3], normal_uptake))
        part[:3] *= gain
        if one_phase:
            part[2] = part[1]
