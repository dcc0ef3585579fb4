"""Which of a study's repeated acquisitions is its diagnostic DCE."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from vbiopsy.mri.dicom.breasts import of_other_breasts
from vbiopsy.mri.dicom.candidates import Ambiguous
from vbiopsy.mri.dicom.names import says_dynamic
from vbiopsy.mri.dicom.series import Series, order_values
from vbiopsy.mri.words import words_of

MAX_ULTRAFAST_INTERVAL_S = 20.0
_ULTRAFAST_WORDS = {"ultrafast", "twist"}


@dataclass(frozen=True)
class Acquisition:
    breasts: tuple[list[Series], ...]
    """One group of series, or one for each breast."""

    @property
    def series(self) -> list[Series]:
        return [series for group in self.breasts for series in group]

    @property
    def n_volumes(self) -> int:
        return sum(series.repeats for series in self.breasts[0])

    @property
    def is_ultrafast(self) -> bool:
        """By its clocks or, where they stand still, by its name."""
        frames = [frame for series in self.breasts[0] for frame in series.frames]
        clocks = (order_values(frames, "AcquisitionTime"), 1), (order_values(frames, "TriggerTime"), 1000)
        span_s = max((np.ptp(values) / a_second for values, a_second in clocks if values is not None), default=0)
        if span_s:
            return bool(span_s / (self.n_volumes - 1) < MAX_ULTRAFAST_INTERVAL_S)
        return any(_ULTRAFAST_WORDS.intersection(words_of(series.description)) for series in self.series)


_PREFERENCES: tuple[tuple[str, Callable[[Acquisition], bool]], ...] = (
    ("that is not ultrafast", lambda each: not each.is_ultrafast),
    ("with more than two phases", lambda each: each.n_volumes > 2),
    ("that is named as dynamic", lambda each: any(says_dynamic(series.description) for series in each.series)),
)


def pair_breasts(groups: Sequence[list[Series]]) -> list[Acquisition]:
    acquisitions = []
    waiting = list(groups)
    while waiting:
        group = waiting.pop(0)
        partners = [other for other in waiting if _are_a_pair(group[0], other[0])]
        if partners:
            waiting.remove(partners[0])
        acquisitions.append(Acquisition((group, *partners[:1])))
    return acquisitions


def choose_acquisition(acquisitions: Sequence[Acquisition]) -> tuple[Acquisition, str]:
    """The one that the preferences leave, and why."""
    if len(acquisitions) == 1:
        return acquisitions[0], "the only T1-weighted volume that is repeated"
    remaining = list(acquisitions)
    for reason, holds in _PREFERENCES:
        remaining = list(filter(holds, remaining)) or remaining
        if len(remaining) == 1:
            return remaining[0], f"of {len(acquisitions)} repeated T1-weighted volumes the one {reason}"
    raise Ambiguous("more than one T1-weighted volume is repeated")


def _are_a_pair(one: Series, other: Series) -> bool:
    return one.view == other.view and of_other_breasts(one, other)
