"""Segmentation with vbiopsy's own network: find the breasts, then the lesions in them, then draw their edges."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import torch
from scipy.special import expit

from vbiopsy.learn.seeding import seeded
from vbiopsy.learn.weights import tensors_under
from vbiopsy.mri.grid import Window
from vbiopsy.mri.segment.anatomy import Anatomy, AnatomyFinder, around
from vbiopsy.mri.segment.background import Background, channels_in_context
from vbiopsy.mri.segment.clues import Clues
from vbiopsy.mri.segment.edges import faint_lesions, refine
from vbiopsy.mri.segment.frozen import FrozenUNet
from vbiopsy.mri.segment.inputs import channels, coarse_phases, overview, resize
from vbiopsy.mri.segment.manifest import NetworkManifest
from vbiopsy.mri.segment.mirrors import FLIPS, mirrored_logits
from vbiopsy.mri.segment.second_look import SecondLook
from vbiopsy.mri.study import Study

MIN_SHARE_IN_BREAST = 1 / 3
_RULED_OUT = np.float32(-10)
"""The logit of the other side, as the second look sees it."""


class NetworkSegmenter:
    def __init__(self, manifest: NetworkManifest, weights: Mapping[str, torch.Tensor], device: torch.device) -> None:
        self.manifest, self.device = manifest, device
        self._tumor = FrozenUNet(weights, "unet", len(manifest.filters), device)
        self.find_anatomy = AnatomyFinder(manifest, weights, device)
        self._second_look = None
        if manifest.second_look:
            with seeded():
                self._second_look = SecondLook()
            self._second_look.load_state_dict(tensors_under("second_look.", weights))

    def detect(self, study: Study, box: np.ndarray | None, side: np.ndarray | None = None) -> np.ndarray:
        return refine(study, self.probability(study, box, side))

    def probability(self, study: Study, box: np.ndarray | None = None, side: np.ndarray | None = None) -> np.ndarray:
        """Of tumor, on the coarse grid."""
        phases = coarse_phases(study, self.manifest.voxel_mm)
        anatomy = self.find_anatomy(overview(phases))
        region = anatomy.breast(phases.shape[1:])
        if box is not None:  # the user knows better, as of a tumor in the armpit
            region |= resize(box, region.shape) > 0
        probability = np.zeros(region.shape, np.float32)
        if region.any():
            # A box says which lesion is meant, so it need not compete with the others.
            if self._second_look and box is None:
                window, logits = self.first_look(phases, anatomy, region)
                rivals = logits if side is None else np.where(_coarse(side, region)[window[2]], logits, _RULED_OUT)
                clues = Clues.of(phases[:, *window], rivals, region[window], self.manifest.voxel_mm)
                logits = self._second_look.corrected(logits, clues)
            else:
                window, logits = self.first_look(phases, anatomy, region, len(FLIPS))
            probability[window] = expit(logits)
        return _lesions_in(region, probability)

    def first_look(
        self, phases: np.ndarray, anatomy: Anatomy, region: np.ndarray, mirrors: int = 2
    ) -> tuple[Window, np.ndarray]:
        """The part of the coarse grid around a region that is not empty, and the U-Net's logits there."""
        channels_of = channels
        if self.manifest.in_context:
            background = Background.of(overview(phases), anatomy.mound, 2 * self.manifest.voxel_mm)
            signals, spread = (torch.tensor(part, device=self.device)[None] for part in background)
            channels_of = partial(channels_in_context, signals=signals, spread=spread)
        window = around(region)
        maps = anatomy.beside(phases, window)
        logits = mirrored_logits(self._tumor, channels_of, maps, mirrors, self.manifest.patch_voxels, self.device)
        return window, logits[0].numpy()


def _coarse(columns: np.ndarray, region: np.ndarray) -> np.ndarray:
    return resize(columns[None, None], (1, 1, region.shape[2]))[0, 0] > 0.5


def _lesions_in(region: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """A lesion is kept whole or not at all: the region must not cut a tumor, nor leave a sliver of the heart."""
    labels = faint_lesions(probability)
    inside, whole = (np.bincount(labels.ravel(), part.ravel()) for part in (probability * region, probability))
    dropped = inside < MIN_SHARE_IN_BREAST * whole
    dropped[0] = False
    return np.where(dropped[labels], np.float32(0), probability)
