"""Training examples, and the augmented patches cut from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from vbiopsy.mri.regions import Landmark
from vbiopsy.mri.segment.anatomy import Anatomy, around
from vbiopsy.mri.segment.augment import vary_contrast, vary_fat
from vbiopsy.mri.segment.background import Background
from vbiopsy.mri.segment.inputs import Phases, overview
from vbiopsy.mri.segment.resampling import resize

_CENTERS = 128
_TYPICAL_VOXELS = 200
_WEIGHTS = (1.0, 6.0)
_RING_VOXELS = 3
_FIRST_LANDMARK = 5
_OUTSIDE_BREAST = 0.02
"""How often a look-alike outside the breast is cut, beside one inside. The heart would take every patch."""


@dataclass(frozen=True, eq=False)
class Example:
    volume: np.ndarray
    """The coarse phases, the share of each voxel that is tumor, its weight if a lesion is near, and the landmarks."""
    centers: np.ndarray
    """[n, 3] voxels to cut patches around: on each lesion alike, and on what enhances without being tumor."""
    background: Background
    """Of the phases and the share that is tumor."""

    @classmethod
    def of(cls, volume: np.ndarray, anatomy: Anatomy, voxel_mm: float, *, crowded: bool = False) -> "Example":
        """From a `training_volume`, cut down to what the tumor network would be shown."""
        volume = volume.astype(np.float32)
        background = training_background(volume, anatomy, voxel_mm, crowded=crowded)
        breast = anatomy.breast(volume.shape[1:]) | (volume[3] > 0)
        window = around(breast | ~breast.any())
        maps, tumor = anatomy.beside(volume[:3], window), volume[3][window]
        maps = np.concatenate([maps[:3], [tumor, lesion_weights(tumor)], maps[3:]])
        return cls(maps, _centers(maps, breast[window]), background)


def training_volume(phases: Phases, mask: sitk.Image) -> np.ndarray:
    """The coarse phases, then the share of each voxel that is tumor."""
    return with_shares(phases.coarse, [sitk.GetArrayViewFromImage(mask)])


def with_shares(phases: np.ndarray, masks: Sequence[np.ndarray]) -> np.ndarray:
    """The phases, then the share of each of their voxels in each of the masks."""
    return np.concatenate([phases, [resize(mask, phases.shape[1:]).clip(0, 1) for mask in masks]])


def training_background(volume: np.ndarray, anatomy: Anatomy, voxel_mm: float, *, crowded: bool) -> Background:
    """A `crowded` study has many lesions where a patient has one, so only its largest may raise its background."""
    wide = overview(volume)
    tissue = anatomy.mound & ~_lesser_lesions(wide[3]) if crowded else anatomy.mound
    return Background.of(wide, tissue, 2 * voxel_mm)


def _lesser_lesions(tumor: np.ndarray) -> np.ndarray:
    labels, _ = ndimage.label(tumor > 0.02, np.ones((3, 3, 3)))
    return (labels > 0) & (labels != np.bincount(labels.ravel(), tumor.ravel()).argmax())


def _centers(volume: np.ndarray, breast: np.ndarray) -> np.ndarray:
    rng = np.random.default_rng(0)
    pre, early, _, tumor = volume[:4, ::2, ::2, ::2]
    lookalike = _bright_spots(early - pre) * (1.001 - ndimage.maximum_filter(tumor > 0.1, 3))
    lookalike *= _OUTSIDE_BREAST + breast[::2, ::2, ::2]
    labels, _ = ndimage.label(tumor > 0.25, np.ones((3, 3, 3)))
    on_lesion = (labels > 0) / np.bincount(labels.ravel()).clip(1)[labels] ** 0.6
    picks = [
        rng.choice(weight.size, _CENTERS, p=weight.ravel() / weight.sum())
        for weight in (lookalike, on_lesion)
        if weight.any()
    ]
    return 2 * np.stack(np.unravel_index(np.concatenate(picks), tumor.shape), axis=1)


def _bright_spots(uptake: np.ndarray) -> np.ndarray:
    """High at the peak of whatever stands out, so that a lymph node counts as much as a whole lobe of parenchyma."""
    contrast = ndimage.uniform_filter(uptake, 2) - ndimage.uniform_filter(uptake, 7)
    peaks = contrast * (contrast == ndimage.maximum_filter(contrast, 3))
    return np.clip(peaks, 0.005, 1).astype(np.float64) ** 3


def lesion_weights(tumor: np.ndarray) -> np.ndarray:
    """Higher on and around a small lesion, so that missing it costs about as much as missing a large one.

    It is 0 only far from any lesion, where a peak is a false lesion and no error in an edge.
    """
    weights = ndimage.maximum_filter(tumor > 0.1, 2 * _RING_VOXELS + 1).astype(np.float32)
    labels, _ = ndimage.label(ndimage.maximum_filter(tumor > 0.1, 3))
    for label, window in enumerate(ndimage.find_objects(labels), 1):
        lesion = labels[window] == label
        voxels = tumor[window][lesion].sum(dtype=np.float64)
        weights[window][lesion] = np.clip((_TYPICAL_VOXELS / voxels) ** (2 / 3), *_WEIGHTS)
    return weights


def cut_patch(example: Example, side: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A cube of the example's volume, around a lesion or a look-alike, and the [3, bands] signals of its background."""
    start = rng.choice(example.centers) - rng.integers(side // 6, side - side // 6, 3)
    patch, signals = _cube(example.volume, start, side, rng), example.background.signals.copy()
    vary_fat(patch, signals, patch[_FIRST_LANDMARK + Landmark.MOUND] > 0.5, rng)
    vary_contrast([patch, signals], rng, still_share=0.03)
    # In a real study, motion or a sliver of the heart can put the background far off.
    error = rng.normal(0, 0.4 if rng.random() < 0.08 else 0.04)
    signals[1:3] = signals[0] + (signals[1:3] - signals[0]) * np.exp(error)
    return _turned(patch, rng), signals[:3]


def cut_overview(volume: np.ndarray, side: int, rng: np.random.Generator) -> np.ndarray:
    """A cube from anywhere in an overview `with_shares`, in contrasts far from the simulator's."""
    patch = _cube(volume, rng.integers(volume.shape[1:]) - side // 2, side, rng)
    patch[:3] = np.abs(patch[:3]) ** float(np.exp(rng.normal(0, 0.2)))
    vary_contrast([patch], rng, still_share=0.15)
    return _turned(patch, rng)


def _cube(volume: np.ndarray, start: np.ndarray, side: int, rng: np.random.Generator) -> np.ndarray:
    """Moved into the volume as far as it fits. Zeros lie beyond the edge."""
    shape = np.array(volume.shape[1:])
    start = np.where(shape >= side, np.clip(start, 0, shape - side), -rng.integers(np.maximum(side - shape, 0) + 1))
    low, high = np.maximum(start, 0), np.minimum(start + side, shape)
    patch = np.zeros((len(volume), side, side, side), np.float32)
    patch[:, *map(slice, low - start, high - start)] = volume[:, *map(slice, low, high)]
    return patch


def _turned(patch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Converted files often have a wrong orientation in their header, so none is relied on."""
    flipped = np.flip(patch, tuple(1 + np.flatnonzero(rng.random(3) < 0.5)))
    return flipped.transpose(0, *(1 + rng.permutation(3)))
