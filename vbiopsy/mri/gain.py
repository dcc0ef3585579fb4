"""Whether two phases were scaled alike.

A scanner's gain, or a program that rescales each file, multiplies everything. Contrast leaves three things nearly as
they were: quiet tissue, the level of the darkest parts, and the grain of the noise. Each can rise for another reason,
as fat enhances and ghosts brighten the air, but only gain moves them all.
"""

from dataclasses import dataclass

import numpy as np

SAME_GAIN = (0.95, 1.1)
MAX_GAIN_WITHOUT_AIR = 1.25
"""In a crop of the breast, the darkest parts are fat, and all three may rise with it."""
QUIET_TISSUE = (0.8, 1.6)
"""The range in which quiet tissue must lie, whatever the noise does."""

_QUIET_PERCENTILE = 25
_DARK_PERCENTILE = 2
_AIR_OVER_TISSUE = 0.2
_GRAIN_PLANES = 12
_GRAIN_PATCH = 8


@dataclass(frozen=True)
class GainWitnesses:
    quiet: float
    dark: float | None
    grain: float | None
    """These three are ratios of the later phase to the pre-contrast one."""
    air_in_view: bool

    @property
    def differs(self) -> bool:
        if self.dark is None or not QUIET_TISSUE[0] <= self.quiet <= QUIET_TISSUE[1]:
            return True
        noise = [self.dark] if self.grain is None else [self.dark, self.grain]
        lower = max(noise) < SAME_GAIN[0]
        higher = min(self.quiet, *noise) > (SAME_GAIN[1] if self.air_in_view else MAX_GAIN_WITHOUT_AIR)
        return lower or higher


def quiet_ratio(ratios: np.ndarray) -> float:
    return float(np.percentile(ratios, _QUIET_PERCENTILE))


def dark_ratio(pre: np.ndarray, post: np.ndarray) -> float | None:
    """In the darkest blocks that hold a signal: some scanners set the air to zero."""
    both = (pre > 0) & (post > 0)
    if not both.any():
        return None
    return float(np.percentile(post[both], _DARK_PERCENTILE) / np.percentile(pre[both], _DARK_PERCENTILE))


def shows_air(pre: np.ndarray, tissue_level: float) -> bool:
    """Air that the scanner set to zero tells nothing, and does not count."""
    signal = pre[pre > 0]
    return bool(signal.size and np.percentile(signal, _DARK_PERCENTILE) < _AIR_OVER_TISSUE * tissue_level)


def grain_ratio(pre: np.ndarray, post: np.ndarray) -> float | None:
    """In the smoothest patches of the phases, where what roughness there is comes from noise."""
    before = _roughness(pre)
    after = _roughness(post)
    both = (before > 0) & (after > 0)
    if not both.any():
        return None
    before = before[both]
    after = after[both]
    smooth = before * after <= np.percentile(before * after, _QUIET_PERCENTILE)
    return float(np.median(after[smooth] / before[smooth]))


def _roughness(voxels: np.ndarray) -> np.ndarray:
    """The mean size of the second difference, in patches of a few evenly spread planes."""
    planes = voxels[:: max(len(voxels) // _GRAIN_PLANES, 1)].astype(np.float32)
    bends = np.abs(np.diff(planes, n=2, axis=1))
    rows = bends.shape[1] // _GRAIN_PATCH
    columns = bends.shape[2] // _GRAIN_PATCH
    covered = bends[:, : rows * _GRAIN_PATCH, : columns * _GRAIN_PATCH]
    return covered.reshape(len(bends), rows, _GRAIN_PATCH, columns, _GRAIN_PATCH).mean(axis=(2, 4))
