"""Segmentation with vbiopsy's own network: find the breasts, then the lesions in them, then draw their edges."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from scipy import ndimage
from scipy.special import expit
from torch.nn import functional

from vbiopsy.core.device import full_precision
from vbiopsy.learn.seeding import seeded
from vbiopsy.learn.weights import tensors_under
from vbiopsy.mri.grid import Window, bounds, widen
from vbiopsy.mri.regions import Region
from vbiopsy.mri.segment.clues import Clues
from vbiopsy.mri.segment.edges import faint_lesions, refine
from vbiopsy.mri.segment.frozen import FrozenUNet
from vbiopsy.mri.segment.inputs import channels, coarse_phases, overview, resize
from vbiopsy.mri.segment.manifest import NetworkManifest
from vbiopsy.mri.segment.second_look import SecondLook
from vbiopsy.mri.study import Study

BREAST_PROBABILITY = 0.2
"""Low, since a tumor left out of the region is lost, while the tumor network refuses most of what is let in."""
MIN_SHARE_IN_BREAST = 1 / 3
_FLIPS = ((), (-1, -2), (-1, -3), (-2, -3))
_CONTEXT_VOXELS = 8
_STRIDE = 16
_RULED_OUT = np.float32(-10)
"""The logit of the other side, as the second look sees it."""


class NetworkSegmenter:
    def __init__(self, manifest: NetworkManifest, weights: Mapping[str, torch.Tensor], device: torch.device) -> None:
        self.manifest, self.device = manifest, device
        self._tumor = FrozenUNet(weights, "unet", len(manifest.filters), device)
        self._anatomy = None
        if manifest.anatomy_filters:
            self._anatomy = FrozenUNet(weights, "anatomy", len(manifest.anatomy_filters), device)
        self._second_look = None
        if manifest.second_look:
            with seeded():
                self._second_look = SecondLook()
            self._second_look.load_state_dict(tensors_under("second_look.", weights))

    def detect(self, study: Study, box: np.ndarray | None, side: np.ndarray | None = None) -> np.ndarray:
        phases = coarse_phases(study, self.manifest.voxel_mm)
        region = self.breast(phases)
        if box is not None:  # the user knows better, as of a tumor in the armpit
            region |= resize(box, region.shape) > 0
        probability = np.zeros(region.shape, np.float32)
        if region.any():
            # A box says which lesion is meant, so it need not compete with the others.
            if self._second_look and box is None:
                window, logits = self.first_look(phases, region)
                rivals = logits if side is None else np.where(_coarse(side, region)[window[2]], logits, _RULED_OUT)
                clues = Clues.of(phases[:, *window], rivals, region[window], self.manifest.voxel_mm)
                logits = self._second_look.corrected(logits, clues)
            else:
                window, logits = self.first_look(phases, region, len(_FLIPS))
            probability[window] = expit(logits)
        return refine(study, _lesions_in(region, probability))

    def first_look(self, phases: np.ndarray, region: np.ndarray, mirrors: int = 2) -> tuple[Window, np.ndarray]:
        """The part of the coarse grid around a region that is not empty, and the U-Net's logits there."""
        window = widen(bounds(region), np.full(3, _CONTEXT_VOXELS), region.shape)
        return window, self._mirrored(self._tumor, phases[:, *window], _FLIPS[:mirrors])[0].numpy()

    def breast(self, phases: np.ndarray) -> np.ndarray:
        """Where tumors are looked for, on the grid of the coarse phases: the breasts, with a margin."""
        if self._anatomy is None:
            return np.ones(phases.shape[1:], bool)
        probability = self._mirrored(self._anatomy, overview(phases), _FLIPS).softmax(dim=0).numpy()
        breast = ndimage.binary_fill_holes(probability[Region.BREAST] > BREAST_PROBABILITY)
        return resize(ndimage.binary_dilation(breast), phases.shape[1:]) > 0.5

    @torch.inference_mode()
    def _mirrored(self, predict: FrozenUNet, phases: np.ndarray, flips: Sequence[tuple[int, ...]]) -> torch.Tensor:
        """The mean logits over mirror images. At these voxel sizes a whole study is small, so it needs no windows."""
        shape = phases.shape[1:]
        least = self.manifest.patch_voxels  # in training, a small view lay in a whole patch of zeros
        margins = [max(least - length, -length % _STRIDE) for length in shape]
        padding = [side for margin in reversed(margins) for side in (margin // 2, margin - margin // 2)]
        padded = functional.pad(channels(torch.from_numpy(phases)[None].to(self.device))[0], padding)
        with full_precision():
            answers = predict(torch.stack([padded.flip(axes) for axes in flips]))  # singly, torch takes a slow path
        mean = torch.stack([answer.flip(axes) for answer, axes in zip(answers, flips, strict=True)]).mean(dim=0)
        inner = (slice(margin // 2, margin // 2 + length) for margin, length in zip(margins, shape, strict=True))
        return mean[:, *inner].cpu()


def _coarse(columns: np.ndarray, region: np.ndarray) -> np.ndarray:
    return resize(columns[None, None], (1, 1, region.shape[2]))[0, 0] > 0.5


def _lesions_in(region: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """A lesion is kept whole or not at all: the region must not cut a tumor, nor leave a sliver of the heart."""
    labels = faint_lesions(probability)
    inside, whole = (np.bincount(labels.ravel(), part.ravel()) for part in (probability * region, probability))
    dropped = inside < MIN_SHARE_IN_BREAST * whole
    dropped[0] = False
    return np.where(dropped[labels], np.float32(0), probability)
