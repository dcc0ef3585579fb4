"""Which phases a study's kinetics are measured in, so that its values mean what other patients' do."""

from dataclasses import replace

import numpy as np

from vbiopsy.core.settings import Settings
from vbiopsy.mri.phase_doubts import phase_doubts
from vbiopsy.mri.phases import phase_name
from vbiopsy.mri.settings import MriSettings
from vbiopsy.mri.study import Study

TIME_FACTOR = 2.0
"""A phase stands for a wanted time from half of it to twice it."""


class KineticPhases(Settings):
    early: int | None
    late: int | None
    """Their positions in the study. Without one, the features that need it are left empty."""
    times_s: tuple[float, ...] | None
    note: str


def choose_kinetic_phases(study: Study, tumor: np.ndarray, settings: MriSettings) -> KineticPhases:
    times = study.times_s
    early = study.post_index
    if times and not _near(times[early], settings.post_time_s):
        note = f"no kinetics, since no phase is near {settings.post_time_s:g} s"
        return KineticPhases(early=None, late=None, times_s=times, note=note)
    late, note = _late_phase(study, settings)
    if late is not None:
        doubts = phase_doubts(replace(study, post_index=late), tumor)
        if doubts:
            late = None
            note = f"no late kinetics, since {doubts[0]}"
    return KineticPhases(early=early, late=late, times_s=times, note=note)


def _late_phase(study: Study, settings: MriSettings) -> tuple[int | None, str]:
    times = study.times_s
    later = range(study.post_index + 1, len(study.voxels))
    if not later:
        return None, f"no late kinetics, since no phase follows {phase_name(study.post_index)}"
    if times is None:
        return later[-1], f"late kinetics are from the last phase, {phase_name(later[-1])}"
    late = min(later, key=lambda index: abs(times[index] - settings.late_time_s))
    if not _near(times[late], settings.late_time_s):
        return None, f"no late kinetics, since no phase is near {settings.late_time_s:g} s"
    return late, f"late kinetics are from {phase_name(late)}, at {times[late]:.0f} s"


def _near(time_s: float, wanted_s: float) -> bool:
    return wanted_s / TIME_FACTOR <= time_s <= wanted_s * TIME_FACTOR
