"""The close look: a small U-Net judges and outlines lesions anew, on voxels half as wide as the tumor network's."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from scipy.special import expit, logit
from torch import Tensor

from vbiopsy.core.device import full_precision
from vbiopsy.mri.grid import Window, widen, within
from vbiopsy.mri.segment.cubes import LOGIT_UNIT, RIM, SIDE, cube_maps, window_at
from vbiopsy.mri.segment.edges import FAINTEST, faint_lesions
from vbiopsy.mri.segment.frozen import FrozenUNet
from vbiopsy.mri.segment.resampling import doubled, finer, split_voxels
from vbiopsy.mri.segment.scene import Scene

FIRST_SHARE = 0.5
"""The close look's logits are added to this share of the tumor network's."""
_WIDE_MM3 = 2000.0
_CUBES_AT_ONCE = 8
_FIRST_WEIGHT = 1e-3
"""Where no cube reaches, the tumor network's answer stands."""
_FLIPS = ((), (-1, -2, -3))


def with_first(own_logits: Tensor, maps: Tensor) -> Tensor:
    """The close look's whole answer for some `cube_maps`."""
    return own_logits + FIRST_SHARE * LOGIT_UNIT * maps[:, -1:]


def capped(probability: np.ndarray, lesions: np.ndarray, first_logits: np.ndarray, voxel_mm3: float) -> np.ndarray:
    """A cube cannot tell a wide lesion from a lobe of parenchyma, so that is no surer than the tumor network says."""
    labels, confidence = faint_lesions(lesions), probability.copy()
    for label, spans in enumerate(ndimage.find_objects(labels), 1):
        window = widen(spans, np.ones(3), labels.shape)
        own = labels[window] == label
        if np.count_nonzero(own) * voxel_mm3 > _WIDE_MM3:
            cap = expit(np.quantile(first_logits[window][own], 0.9))
            np.minimum(confidence[window], cap, out=confidence[window], where=ndimage.binary_dilation(own))
    return confidence


class Part(NamedTuple):
    """A connected part of a study that may hold tumor."""

    window: Window
    """On the coarse grid. The arrays are in fine voxels."""
    probability: np.ndarray
    first_logits: np.ndarray


class CloseLook:
    def __init__(self, weights: Mapping[str, Tensor], levels: int, device: torch.device) -> None:
        self._network, self._device = FrozenUNet(weights, "close", levels, device), device

    def parts(self, scene: Scene, logits: np.ndarray, middles: np.ndarray, left_out: np.ndarray) -> list[Part]:
        windows = [window_at(middle, logits.shape) for middle in middles]
        answers = self._answers(scene, logits, middles)
        marked = ndimage.maximum_filter((logits > logit(FAINTEST)) & ~left_out, 3)
        for window in windows:
            marked[window] = True
        labels, _ = ndimage.label(marked)
        parts = []
        for label, part in enumerate(ndimage.find_objects(labels), 1):
            first = finer(logits, logits.shape, part)
            sums, weights = _FIRST_WEIGHT * first, np.full_like(first, _FIRST_WEIGHT)
            for index in np.flatnonzero(labels[*middles.T] == label):
                at = doubled(within(windows[index], part))
                weight = _weights(windows[index], logits.shape)
                sums[at] += weight * answers[index][*map(slice, weight.shape)]
                weights[at] += weight
            own = split_voxels((labels[part] == label) & ~left_out[part])
            parts.append(Part(part, expit(sums / weights) * own, first))
        return parts

    @torch.inference_mode()
    def _answers(self, scene: Scene, logits: np.ndarray, middles: np.ndarray) -> list[np.ndarray]:
        channels_of = scene.channels_of(self._device)
        answers: list[np.ndarray] = []
        for first in range(0, len(middles), _CUBES_AT_ONCE):
            cubes = [cube_maps(scene, logits, middle) for middle in middles[first : first + _CUBES_AT_ONCE]]
            maps = torch.from_numpy(np.stack(cubes)).to(self._device)
            channels = channels_of(maps)
            with full_precision():
                mirrored = torch.stack([self._network(channels.flip(axes)).flip(axes) for axes in _FLIPS])
            answers.extend(with_first(mirrored.mean(dim=0), maps)[:, 0].cpu().numpy())
        return answers


def _weights(window: Window, shape: tuple[int, ...]) -> np.ndarray:
    """The weight of a cube's answer: it fades toward each face, unless the view ends there."""
    rising = np.clip((np.arange(SIDE, dtype=np.float32) - RIM + 1) / (SIDE / 4), 0, 1) ** 2
    along = []
    for span, length in zip(window, shape, strict=True):
        weights = (rising if span.start else 1) * (rising[::-1] if span.stop < length else 1) * np.ones_like(rising)
        along.append(weights[: 2 * (span.stop - span.start)])
    return np.einsum("z,y,x->zyx", *along)
