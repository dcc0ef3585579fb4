"""How the tumor takes up contrast and lets it go. Measured on the study's own voxels, as a workstation does."""

import math

import numpy as np

from vbiopsy.mri.grid import bounds
from vbiopsy.mri.intensity import enhancement_percent
from vbiopsy.mri.kinetic_phases import KineticPhases
from vbiopsy.mri.parenchyma import background_enhancement_percent
from vbiopsy.mri.settings import KINETIC_PREFIX
from vbiopsy.mri.study import Study

NAMES = (
    "EarlyEnhancement",
    "LateEnhancement",
    "PeakEnhancement",
    "Washout",
    "SignalEnhancementRatio",
    "PersistentShare",
    "PlateauShare",
    "WashoutShare",
    "FunctionalVolume",
    "FunctionalVolumeSer",
    "BackgroundEnhancement",
)
CURVE_ENHANCEMENT_PERCENT = 50.0
"""A voxel has a curve type from this early enhancement on, where BI-RADS' slow uptake ends."""
PLATEAU_PERCENT = 10.0
FUNCTIONAL_ENHANCEMENT_PERCENT = 70.0
FUNCTIONAL_SER = 0.9
"""Both are UCSF's thresholds for functional tumor volume."""


def kinetic_features(study: Study, tumor: np.ndarray, phases: KineticPhases) -> dict[str, float]:
    """Always the same columns, with NaN for what the study's phases cannot tell."""
    found: dict[str, float] = {}
    if tumor.any() and phases.early is not None:
        found |= _uptake(study, tumor, phases.early)
        if phases.late is not None:
            found |= _mean_curve(study, tumor, phases.early, phases.late)
            found |= _voxel_curves(study, tumor, phases.early, phases.late)
    return {KINETIC_PREFIX + name: float(found.get(name, math.nan)) for name in NAMES}


def _uptake(study: Study, tumor: np.ndarray, early: int) -> dict[str, float]:
    before, gained = _gains(study, tumor, early)
    functional = _enhancing(before, gained, FUNCTIONAL_ENHANCEMENT_PERCENT)
    return {
        "EarlyEnhancement": enhancement_percent(study, tumor)[early],
        "FunctionalVolume": np.count_nonzero(functional) * study.grid.voxel_mm3,
        "BackgroundEnhancement": background_enhancement_percent(study, tumor),
    }


def _mean_curve(study: Study, tumor: np.ndarray, early: int, late: int) -> dict[str, float]:
    percent = enhancement_percent(study, tumor)
    return {
        "LateEnhancement": percent[late],
        "PeakEnhancement": percent[1 : late + 1].max(),
        "Washout": 100 * (percent[early] - percent[late]) / (100 + percent[early]),
        "SignalEnhancementRatio": percent[early] / percent[late] if percent[late] > 0 else math.nan,
    }


def _voxel_curves(study: Study, tumor: np.ndarray, early: int, late: int) -> dict[str, float]:
    before, gained, kept = _gains(study, tumor, early, late)
    # The ratio is not divided out: a voxel that has lost all its contrast has washed out too.
    fast = _enhancing(before, gained, FUNCTIONAL_ENHANCEMENT_PERCENT) & (gained > FUNCTIONAL_SER * kept)
    found: dict[str, float] = {"FunctionalVolumeSer": np.count_nonzero(fast) * study.grid.voxel_mm3}
    typed = _enhancing(before, gained, CURVE_ENHANCEMENT_PERCENT)
    if typed.any():
        change_percent = 100 * (kept - gained)[typed] / (before + gained)[typed]
        found["PersistentShare"] = np.mean(change_percent > PLATEAU_PERCENT)
        found["PlateauShare"] = np.mean(np.abs(change_percent) <= PLATEAU_PERCENT)
        found["WashoutShare"] = np.mean(change_percent < -PLATEAU_PERCENT)
    return found


def _gains(study: Study, tumor: np.ndarray, *phases: int) -> list[np.ndarray]:
    """The signal of the tumor's voxels before contrast, and then what they have gained in each of these phases."""
    window = bounds(tumor)
    before, *after = (study.voxels[index][window][tumor[window]].astype(np.float64) for index in (0, *phases))
    return [before, *(signal - before for signal in after)]


def _enhancing(before: np.ndarray, gained: np.ndarray, percent: float) -> np.ndarray:
    return (before > 0) & (100 * gained >= percent * before)
