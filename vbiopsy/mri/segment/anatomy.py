"""What the anatomy network finds in a study: where to look for tumors, and the landmarks."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage

from vbiopsy.mri.grid import Window, bounds, widen
from vbiopsy.mri.regions import Landmark, Region
from vbiopsy.mri.segment.frozen import FrozenUNet
from vbiopsy.mri.segment.inputs import channels
from vbiopsy.mri.segment.manifest import NetworkManifest
from vbiopsy.mri.segment.mirrors import FLIPS, mirrored_logits
from vbiopsy.mri.segment.resampling import resize

BREAST_PROBABILITY = 0.2
"""Low, since a tumor left out of the region is lost, while the tumor network refuses most of what is let in."""
SURELY_BEHIND = 0.9
_MARGIN_VOXELS = 8


@dataclass(frozen=True, eq=False)
class Anatomy:
    """On the grid of the overview."""

    probability: np.ndarray
    """Of the breast."""
    landmarks: np.ndarray
    """The probability of each `Landmark`; of none, if the network marks none."""

    def breast(self, shape: tuple[int, ...]) -> np.ndarray:
        """Where tumors are looked for, on the grid of the coarse phases: the breasts, with a margin."""
        breast = ndimage.binary_fill_holes(self.probability > BREAST_PROBABILITY)
        return resize(ndimage.binary_dilation(breast), shape) > 0.5

    @property
    def mound(self) -> np.ndarray:
        return self.landmarks[Landmark.MOUND] > 0.5

    def beside(self, phases: np.ndarray, window: Window) -> np.ndarray:
        """That part of the coarse phases, followed by the landmarks on their grid."""
        return np.stack([*phases[:, *window], *(resize(each, phases.shape[1:], window) for each in self.landmarks)])


def around(region: np.ndarray) -> Window:
    """The part of the coarse grid that the tumor network is shown, for a region that is not empty."""
    return widen(bounds(region), np.full(3, _MARGIN_VOXELS), region.shape)


class AnatomyFinder:
    def __init__(self, manifest: NetworkManifest, weights: Mapping[str, torch.Tensor], device: torch.device) -> None:
        self._least, self._device = manifest.patch_voxels, device
        self._network = None
        if manifest.anatomy_filters:
            self._network = FrozenUNet(weights, "anatomy", len(manifest.anatomy_filters), device)

    def __call__(self, overview: np.ndarray, mirrors: int = len(FLIPS)) -> Anatomy:
        if self._network is None:
            return Anatomy(np.ones(overview.shape[1:]), overview[:0])
        logits = mirrored_logits(self._network, channels, overview, mirrors, self._least, self._device)
        regions, landmarks = logits.tensor_split([len(Region)])
        shares, marks = regions.softmax(dim=0).numpy(), landmarks.sigmoid().numpy()
        outside = ~enclosed_by_cavity(shares[Region.BEHIND_WALL] > SURELY_BEHIND)
        return Anatomy(shares[Region.BREAST] * outside, marks * outside)


def enclosed_by_cavity(behind: np.ndarray) -> np.ndarray:
    """What else has the chest's cavity on both sides along some axis: the network can take a heart for a breast.

    Only the largest part counts as the cavity, so that a tumor which it takes for an organ hides no breast.
    """
    labels, count = ndimage.label(behind)
    if not count:
        return behind
    cavity = labels == np.bincount(labels[behind]).argmax()
    between = np.zeros_like(cavity)
    for axis in range(3):
        passed = cavity.cumsum(axis)
        between |= (passed > 0) & (passed < cavity.sum(axis, keepdims=True))
    return between & ~cavity
