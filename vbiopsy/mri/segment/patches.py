"""Training examples, and the augmented patches cut from them."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from vbiopsy.mri.segment.inputs import coarse_phases, resize
from vbiopsy.mri.study import Study

_CENTERS = 128


@dataclass(frozen=True, eq=False)
class Example:
    volume: np.ndarray
    """[4, z, y, x]: the coarse phases, then the share of each voxel that is tumor."""
    centers: np.ndarray
    """[n, 3] voxels to cut patches around: on each lesion alike, and on what enhances without being tumor."""

    @classmethod
    def of(cls, volume: np.ndarray) -> "Example":
        rng = np.random.default_rng(0)
        pre, early, _, tumor = volume[:, ::2, ::2, ::2]
        lookalike = np.square(np.clip(early - pre, 0.05, 2), dtype=np.float64) * (1.001 - tumor)
        labels, _ = ndimage.label(tumor > 0.25, np.ones((3, 3, 3)))
        on_lesion = (labels > 0) / np.sqrt(np.bincount(labels.ravel()).clip(1))[labels]
        picks = [
            rng.choice(weight.size, _CENTERS, p=weight.ravel() / weight.sum())
            for weight in (lookalike, on_lesion)
            if weight.any()
        ]
        return cls(volume, 2 * np.stack(np.unravel_index(np.concatenate(picks), tumor.shape), axis=1))


def training_volume(study: Study, mask: sitk.Image, voxel_mm: float) -> np.ndarray:
    phases = coarse_phases(study, voxel_mm)
    return np.concatenate([phases, resize(sitk.GetArrayViewFromImage(mask), phases.shape[1:])[None].clip(0, 1)])


def cut_patch(example: Example, side: int, rng: np.random.Generator) -> np.ndarray:
    """[4, side, side, side], in any orientation, with other gain and contrast. Zeros lie beyond the study's edge."""
    shape = np.array(example.volume.shape[1:])
    start = rng.choice(example.centers) - rng.integers(side // 8, side - side // 8, 3)
    start = np.where(shape >= side, np.clip(start, 0, shape - side), -rng.integers(np.maximum(side - shape, 0) + 1))
    low, high = np.maximum(start, 0), np.minimum(start + side, shape)
    patch = np.zeros((4, side, side, side), np.float32)
    patch[:, *map(slice, low - start, high - start)] = example.volume[:, *map(slice, low, high)]

    patch[1:3] += rng.uniform(-0.25, 0.25) * (patch[1:3] - patch[0])
    patch[:3] *= float(np.exp(rng.normal(0, 0.25)))
    if rng.random() < 0.1:
        patch[2] = patch[1]  # as in a study with one post-contrast phase
    # Converted files often have a wrong orientation in their header, so none is relied on.
    flipped = np.flip(patch, tuple(1 + np.flatnonzero(rng.random(3) < 0.5)))
    return flipped.transpose(0, *(1 + rng.permutation(3)))
