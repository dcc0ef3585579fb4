"""What vbiopsy's own network sees: three phases on a coarse grid, free of the scanner's units."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import ndimage

from vbiopsy.core.errors import InputError
from vbiopsy.mri.grid import Window
from vbiopsy.mri.segment.resampling import finer, resize
from vbiopsy.mri.study import Study

CHANNELS = 4
_DENOISE_MM = 0.6
DARK = 0.2
"""Added under ratios, in units of typical tissue, so that noise in air and lung does not look like enhancement."""


@dataclass(frozen=True, eq=False)
class Phases:
    """The pre-contrast, early and last phases, in units of typical pre-contrast tissue."""

    study: Study
    coarse: np.ndarray
    """[3, z, y, x]"""
    unit: float
    """In the scanner's units."""

    @classmethod
    def of(cls, study: Study, voxel_mm: float) -> "Phases":
        grid = study.grid
        shape = tuple(max(round(length_mm / voxel_mm), 1) for length_mm in grid.spacing * grid.shape)
        phases = np.stack([resize(voxels, shape) for voxels in _three(study)])
        tissue = phases[0][phases[0] > phases[0].mean()]
        if not tissue.size or not tissue.mean() > 0:
            raise InputError("the pre-contrast phase is blank; check that it is the right image")
        return cls(study, phases / tissue.mean(), float(tissue.mean()))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.coarse.shape[1:]

    @cached_property
    def overview(self) -> np.ndarray:
        return overview(self.coarse)

    def fine(self, window: Window) -> np.ndarray:
        """That part of the coarse phases, in voxels half as wide."""
        return np.stack([finer(voxels, self.shape, window) for voxels in _three(self.study)]) / self.unit


def _three(study: Study) -> list[np.ndarray]:
    return [study.voxels[index] for index in (0, study.post_index, -1)]


def uptake_in(study: Study, window: Window, *, late: bool = False) -> np.ndarray:
    """The early subtraction, or the last one, with a little of its noise taken off."""
    post = study.voxels[-1 if late else study.post_index]
    uptake = post[window].astype(np.float32) - study.voxels[0][window].astype(np.float32)
    return ndimage.gaussian_filter(uptake, _DENOISE_MM / study.grid.spacing)


def overview(coarse: np.ndarray) -> np.ndarray:
    """[channels, z, y, x] in voxels twice as wide."""
    shape = tuple((length + 1) // 2 for length in coarse.shape[1:])
    return np.stack([resize(channel, shape) for channel in coarse])


def channels(phases: torch.Tensor, more: Sequence[torch.Tensor] = ()) -> torch.Tensor:
    """[n, 3, ...] phases to [n, 4, ...]: anatomy, subtraction, relative enhancement and washout.

    Zeros stay zeros in those four. Any `more` follow them, and large values are damped in all.
    """
    pre, early, late = phases.unbind(dim=1)
    uptake = early - pre
    own = [pre, 1.5 * uptake, 1.5 * uptake / (pre.abs() + DARK), 3 * (late - early) / (early.abs() + DARK)]
    raw = torch.stack([*own, *more], 1)
    return raw.div_(raw.abs().div_(4).add_(1))  # in place, as it is large
