"""Training examples, and the augmented patches cut from them."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from vbiopsy.mri.regions import Region
from vbiopsy.mri.segment.inputs import coarse_phases, overview, resize
from vbiopsy.mri.study import Study

_CENTERS = 128
_TYPICAL_VOXELS = 200
_WEIGHTS = (1.0, 6.0)
_BEHIND_WALL = 0.02
"""How often a look-alike behind the chest wall is cut, beside one in front. The heart would take every patch."""


@dataclass(frozen=True, eq=False)
class Example:
    volume: np.ndarray
    """[5, z, y, x]: the coarse phases, the share of each voxel that is tumor, and its weight if a lesion is near."""
    centers: np.ndarray
    """[n, 3] voxels to cut patches around: on each lesion alike, and on what enhances without being tumor."""
    overview: np.ndarray | None
    """The phases, the share that is tumor, then that of each `Region` but air. None where regions are not known."""

    @classmethod
    def of(cls, volume: np.ndarray) -> "Example":
        """From a `training_volume`."""
        rng = np.random.default_rng(0)
        has_regions = len(volume) > 4
        pre, early, _, tumor = volume[:4, ::2, ::2, ::2].astype(np.float32)
        lookalike = _bright_spots(early - pre) * (1.001 - ndimage.maximum_filter(tumor, 3))
        if has_regions:
            lookalike *= 1 + _BEHIND_WALL - volume[3 + Region.BEHIND_WALL, ::2, ::2, ::2]
        labels, _ = ndimage.label(tumor > 0.25, np.ones((3, 3, 3)))
        on_lesion = (labels > 0) / np.bincount(labels.ravel()).clip(1)[labels] ** 0.6
        picks = [
            rng.choice(weight.size, _CENTERS, p=weight.ravel() / weight.sum())
            for weight in (lookalike, on_lesion)
            if weight.any()
        ]
        centers = 2 * np.stack(np.unravel_index(np.concatenate(picks), tumor.shape), axis=1)
        weighted = np.concatenate([volume[:4], lesion_weights(volume[3])[None]], dtype=np.float32)
        return cls(weighted, centers, overview(volume) if has_regions else None)


def training_volume(study: Study, mask: sitk.Image, voxel_mm: float, regions: np.ndarray | None = None) -> np.ndarray:
    """The coarse phases, the share of each voxel that is tumor, then, if known, that of each `Region` but air."""
    phases = coarse_phases(study, voxel_mm)
    parts = [sitk.GetArrayViewFromImage(mask)]
    if regions is not None:
        parts += [regions == region for region in Region if region != Region.AIR]
    return np.concatenate([phases, [resize(part, phases.shape[1:]).clip(0, 1) for part in parts]])


def _bright_spots(uptake: np.ndarray) -> np.ndarray:
    """High at the peak of whatever stands out, so that a lymph node counts as much as a whole lobe of parenchyma."""
    contrast = ndimage.uniform_filter(uptake, 2) - ndimage.uniform_filter(uptake, 7)
    peaks = contrast * (contrast == ndimage.maximum_filter(contrast, 3))
    return np.clip(peaks, 0.005, 1).astype(np.float64) ** 3


def lesion_weights(tumor: np.ndarray) -> np.ndarray:
    """Higher on and around a small lesion, so that missing it costs about as much as missing a large one."""
    weights = np.zeros(tumor.shape, np.float32)
    labels, _ = ndimage.label(ndimage.maximum_filter(tumor > 0.1, 3))
    for label, window in enumerate(ndimage.find_objects(labels), 1):
        lesion = labels[window] == label
        voxels = tumor[window][lesion].sum(dtype=np.float64)
        weights[window][lesion] = np.clip((_TYPICAL_VOXELS / voxels) ** (2 / 3), *_WEIGHTS)
    return weights


def cut_patch(example: Example, side: int, rng: np.random.Generator) -> np.ndarray:
    """[5, side, side, side] of the example's volume, around a lesion or a look-alike."""
    start = rng.choice(example.centers) - rng.integers(side // 6, side - side // 6, 3)
    return _augmented(_cube(example.volume, start, side, rng), rng, still_share=0.03)


def cut_overview(example: Example, side: int, rng: np.random.Generator) -> np.ndarray:
    """[7, side, side, side] from anywhere in the example's overview, in contrasts far from the simulator's."""
    assert example.overview is not None
    start = rng.integers(example.overview.shape[1:]) - side // 2
    patch = _cube(example.overview, start, side, rng)
    patch[:3] = np.abs(patch[:3]) ** float(np.exp(rng.normal(0, 0.2)))
    return _augmented(patch, rng, still_share=0.15)


def _cube(volume: np.ndarray, start: np.ndarray, side: int, rng: np.random.Generator) -> np.ndarray:
    """Moved into the volume as far as it fits. Zeros lie beyond the edge."""
    shape = np.array(volume.shape[1:])
    start = np.where(shape >= side, np.clip(start, 0, shape - side), -rng.integers(np.maximum(side - shape, 0) + 1))
    low, high = np.maximum(start, 0), np.minimum(start + side, shape)
    patch = np.zeros((len(volume), side, side, side), np.float32)
    patch[:, *map(slice, low - start, high - start)] = volume[:, *map(slice, low, high)]
    return patch


def _augmented(patch: np.ndarray, rng: np.random.Generator, still_share: float) -> np.ndarray:
    """In any orientation, with other gain and contrast. In `still_share` of them, little but the tumor enhances."""
    if rng.random() < still_share:
        patch[1:3] = patch[0] + (patch[1:3] - patch[0]) * np.maximum(patch[3], rng.uniform(0, 0.3))
    patch[1:3] += rng.uniform(-0.25, 0.25) * (patch[1:3] - patch[0])
    patch[:3] *= float(np.exp(rng.normal(0, 0.3)))
    if rng.random() < 0.05:
        patch[2] = patch[1]  # as in a study with one post-contrast phase
    # Converted files often have a wrong orientation in their header, so none is relied on.
    flipped = np.flip(patch, tuple(1 + np.flatnonzero(rng.random(3) < 0.5)))
    return flipped.transpose(0, *(1 + rng.permutation(3)))
