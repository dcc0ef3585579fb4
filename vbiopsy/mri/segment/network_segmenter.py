"""Segmentation with vbiopsy's own network: find the breasts, then the lesions in them, then draw their edges."""

from collections.abc import Mapping

import numpy as np
import torch
from scipy import ndimage
from scipy.special import expit

from vbiopsy.learn.seeding import seeded
from vbiopsy.learn.weights import tensors_under
from vbiopsy.mri.grid import Window, widen
from vbiopsy.mri.segment.anatomy import AnatomyFinder, around
from vbiopsy.mri.segment.background import Background
from vbiopsy.mri.segment.close_look import CloseLook, capped
from vbiopsy.mri.segment.clues import Clues
from vbiopsy.mri.segment.cubes import LEAST_LOGIT, middles
from vbiopsy.mri.segment.edges import FINE_EDGE, draw_fine, faint_lesions, fine_edges, refine
from vbiopsy.mri.segment.frozen import FrozenUNet
from vbiopsy.mri.segment.inputs import Phases
from vbiopsy.mri.segment.manifest import NetworkManifest
from vbiopsy.mri.segment.mirrors import FLIPS, mirrored_logits
from vbiopsy.mri.segment.resampling import resize, split_voxels
from vbiopsy.mri.segment.scene import Scene
from vbiopsy.mri.segment.second_look import SecondLook
from vbiopsy.mri.study import Study

MIN_SHARE_IN_BREAST = 1 / 3
LARGE_ML = 20.0
"""A larger lesion gets no close look: it would take many cubes, and little of it is edge."""
FINER_SHARE = 0.8
"""Of the tumor network's voxels. In a study with wider ones, a close look would see only blur."""
MOST_CUBES = 64
_BELOW_THE_BEST, _ALWAYS_ABOVE = 9.0, -2.5
"""In log odds. Once a lesion is sure, the faintest candidates are not worth a close look."""
_MARGIN_VOXELS = 16
_RULED_OUT = np.float32(-12)
_OTHER_SIDE = np.float32(-10)
"""Its logit, as a stored second look has learnt to see it."""


class NetworkSegmenter:
    def __init__(self, manifest: NetworkManifest, weights: Mapping[str, torch.Tensor], device: torch.device) -> None:
        self.manifest, self.device = manifest, device
        self._tumor = FrozenUNet(weights, "unet", len(manifest.filters), device)
        self.find_anatomy = AnatomyFinder(manifest, weights, device)
        self._close_look = CloseLook(weights, len(manifest.close_filters), device) if manifest.close_filters else None
        self._second_look = None
        if manifest.second_look:
            with seeded():
                self._second_look = SecondLook()
            self._second_look.load_state_dict(tensors_under("second_look.", weights))

    def detect(self, study: Study, box: np.ndarray | None, side: np.ndarray | None = None) -> np.ndarray:
        if self._close_look is None or np.median(study.grid.spacing) > FINER_SHARE * self.manifest.voxel_mm:
            return refine(study, self.probability(study, box, side))
        scene, region = self._scene_and_region(study, box)
        wanted = region & _coarse(side, region) & (True if box is None else resize(box, region.shape) > 0)
        return self._look_closer(scene, region, wanted, self.first_look(scene, region, mirrors=1))

    def _look_closer(self, scene: Scene, region: np.ndarray, wanted: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """Mirror images settle the large lesions, and the close look the others."""
        assert self._close_look
        probability = _lesions_in(region, expit(logits))
        large = self._large_lesions(probability)
        found = refine(scene.phases.study, self._mirrored(scene, large))
        left_out = large | (probability == 0)
        least = np.clip(logits.max(where=wanted, initial=_RULED_OUT) - _BELOW_THE_BEST, LEAST_LOGIT, _ALWAYS_ABOVE)
        chosen = middles(logits, wanted & ~left_out, least, MOST_CUBES)
        for window, fine, first in self._close_look.parts(scene, logits, chosen, left_out):
            kept = _lesions_in(split_voxels(region[window]), fine)
            edges = fine_edges(kept)
            confidence = capped(kept, edges > FINE_EDGE, first, (self.manifest.voxel_mm / 2) ** 3)
            draw_fine(found, region.shape, window, edges, confidence)
        return found

    def probability(self, study: Study, box: np.ndarray | None = None, side: np.ndarray | None = None) -> np.ndarray:
        """Of tumor, on the coarse grid and without a close look."""
        scene, region = self._scene_and_region(study, box)
        # A box says which lesion is meant, so it need not compete with the others.
        if not self._second_look or box is not None or not region.any():
            return _lesions_in(region, expit(self.first_look(scene, region, len(FLIPS))))
        window, logits = around(region), self.first_look(scene, region, mirrors=2)
        rivals = np.where(_coarse(side, region), logits, _OTHER_SIDE)[window]
        clues = Clues.of(scene.phases.coarse[:, *window], rivals, region[window], self.manifest.voxel_mm)
        logits[window] = self._second_look.corrected(logits[window], clues)
        return _lesions_in(region, expit(logits))

    def first_look(self, scene: Scene, region: np.ndarray, mirrors: int) -> np.ndarray:
        """The tumor network's logits on the coarse grid. It is shown only the part around the region."""
        logits = np.full(region.shape, _RULED_OUT)
        if region.any():
            logits[around(region)] = self._logits(scene, around(region), mirrors)
        return logits

    def _logits(self, scene: Scene, window: Window, mirrors: int) -> np.ndarray:
        channels_of, least = scene.channels_of(self.device), self.manifest.patch_voxels
        return mirrored_logits(self._tumor, channels_of, scene.maps(window), mirrors, least, self.device)[0].numpy()

    def _scene_and_region(self, study: Study, box: np.ndarray | None) -> tuple[Scene, np.ndarray]:
        phases = Phases.of(study, self.manifest.voxel_mm)
        anatomy, background = self.find_anatomy(phases.overview), None
        if self.manifest.in_context:
            background = Background.of(phases.overview, anatomy.mound, 2 * self.manifest.voxel_mm)
        region = anatomy.breast(phases.shape)
        if box is not None:  # the user knows better, as of a tumor in the armpit
            region |= resize(box, region.shape) > 0
        return Scene(phases, anatomy, background), region

    def _large_lesions(self, probability: np.ndarray) -> np.ndarray:
        labels = faint_lesions(probability)
        voxels = np.bincount(labels[probability > 0.5], minlength=labels.max() + 1)
        return (voxels * self.manifest.voxel_mm**3 > 1000 * LARGE_ML)[labels]

    def _mirrored(self, scene: Scene, lesions: np.ndarray) -> np.ndarray:
        """The probability in and beside those lesions, from all mirror images of what lies around them."""
        probability = np.zeros(lesions.shape, np.float32)
        numbers = faint_lesions(lesions)
        for number, spans in enumerate(ndimage.find_objects(numbers), 1):
            window = widen(spans, np.full(3, _MARGIN_VOXELS), lesions.shape)
            seen = expit(self._logits(scene, window, len(FLIPS)))
            labels = faint_lesions(seen)
            own = np.isin(labels, labels[(numbers[window] == number) & (labels > 0)])
            probability[window] = np.maximum(probability[window], seen * own)
        return probability


def _coarse(columns: np.ndarray | None, region: np.ndarray) -> np.ndarray:
    if columns is None:
        return np.ones(region.shape[2], bool)
    return resize(columns[None, None], (1, 1, region.shape[2]))[0, 0] > 0.5


def _lesions_in(region: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """A lesion is kept whole or not at all: the region must not cut a tumor, nor leave a sliver of the heart."""
    labels = faint_lesions(probability)
    inside, whole = (np.bincount(labels.ravel(), part.ravel()) for part in (probability * region, probability))
    dropped = inside < MIN_SHARE_IN_BREAST * whole
    dropped[0] = False
    return np.where(dropped[labels], np.float32(0), probability)
