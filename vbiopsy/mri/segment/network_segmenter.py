"""Segmentation with vbiopsy's own network: find lesions on a coarse grid, then draw their edges on the study's own."""

import numpy as np
import torch
from scipy import ndimage

from vbiopsy.mri.grid import Window, widen
from vbiopsy.mri.segment.inputs import coarse_phases, resize
from vbiopsy.mri.segment.network import TumorNetwork
from vbiopsy.mri.segment.windows import window_logits
from vbiopsy.mri.study import Study

_FLIPS = ((), (-1, -2), (-1, -3), (-2, -3))
EDGE_WEIGHT = 0.5
"""How far the subtraction image can overrule the network: between probabilities of 0.5 ± half of this."""
_NEIGHBORHOOD_MM = 4.0
_DENOISE_MM = 0.6


class NetworkSegmenter:
    def __init__(self, network: TumorNetwork, device: torch.device) -> None:
        self.network = network.to(device, memory_format=torch.channels_last_3d).eval()  # type: ignore[call-overload]
        self.device = device

    def detect(self, study: Study, box: np.ndarray | None) -> np.ndarray:
        manifest = self.network.manifest
        phases = torch.from_numpy(coarse_phases(study, manifest.voxel_mm))
        logits = window_logits(self._mirrored, phases, [manifest.patch_voxels] * 3, self.device, overlap=0.25)
        return refine(study, logits[0].sigmoid().numpy())

    def _mirrored(self, window: torch.Tensor) -> torch.Tensor:
        """The mean over mirror images. On a CPU, one batch of four takes less time than a batch of one."""
        answers = self.network(torch.cat([window.flip(axes) for axes in _FLIPS]))
        return torch.stack([answer.flip(axes) for answer, axes in zip(answers, _FLIPS, strict=True)]).mean(dim=0)[None]


def refine(study: Study, coarse: np.ndarray) -> np.ndarray:
    """Lesion confidence on the study's grid, from probabilities on a coarser grid with the same field of view."""
    grid = study.grid
    probability = resize(coarse, grid.shape)
    found = np.zeros(grid.shape, np.float32)
    scale = np.array(grid.shape) / coarse.shape
    candidates, _ = ndimage.label(coarse > 0.5, np.ones((3, 3, 3)))
    for spans in ndimage.find_objects(candidates):
        native = tuple(slice(int(s.start * k), int(np.ceil(s.stop * k))) for s, k in zip(spans, scale, strict=True))
        window = widen(native, 2 * _NEIGHBORHOOD_MM / grid.spacing, grid.shape)
        near = probability[window]
        inside = near + EDGE_WEIGHT * (_lesion_share(study, window, near) - 0.5) > 0.5
        found[window] = np.maximum(found[window], near * inside)
    return found


def _lesion_share(study: Study, window: Window, probability: np.ndarray) -> np.ndarray:
    """Where each voxel's enhancement lies between that of the nearby background (0) and the nearby lesion (1).

    A blurred edge lies at one half, whatever the contrast.
    """
    spacing = study.grid.spacing
    uptake = study.voxels[study.post_index][window].astype(np.float32) - study.voxels[0][window].astype(np.float32)
    uptake = ndimage.gaussian_filter(uptake, _DENOISE_MM / spacing)

    def local_mean(weight: np.ndarray) -> np.ndarray:
        size = 2 * np.round(_NEIGHBORHOOD_MM / spacing).astype(int) + 1
        return ndimage.uniform_filter(weight * uptake, size) / (ndimage.uniform_filter(weight, size) + 1e-6)

    lesion, background = local_mean(probability**2), local_mean((1 - probability) ** 2)
    contrast = lesion - background
    return np.divide(uptake - background, contrast, out=np.full_like(uptake, 0.5), where=contrast > 0).clip(0, 1)
