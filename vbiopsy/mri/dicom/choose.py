"""From a DICOM folder to the phases of its DCE study, with a record of what was chosen."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.mri.dicom.acquisitions import choose_acquisition, pair_breasts
from vbiopsy.mri.dicom.breasts import by_breast, join_breasts, of_other_breasts
from vbiopsy.mri.dicom.candidates import Ambiguous, arrange, candidates, preference, reason_to_set_aside, same_series
from vbiopsy.mri.dicom.frames import read_frames
from vbiopsy.mri.dicom.pixels import stacks_of
from vbiopsy.mri.dicom.series import Series, Volume, earliest, since, split_into_series
from vbiopsy.mri.stack import Stack
from vbiopsy.mri.words import known_words

_MOST_LISTED = 20
_MAX_WAIT_S = 900.0
"""The longest credible time from the injection to the next phase."""
_HOW_TO_CHOOSE = "give the numbers of the right series, pre-contrast first, in a `series` column of the cohort table"


@dataclass(frozen=True)
class DicomPhases:
    stacks: tuple[Stack, ...]
    times_s: tuple[float, ...] | None
    notes: tuple[str, ...]


def find_phases(path: Path, numbers: str | None = None) -> DicomPhases:
    """The phases in a study's folder: those of the series in `numbers`, or else found by their headers."""
    folder = read_frames(path)
    study = split_into_series(folder.frames)
    reasons = {series: reason_to_set_aside(series, study) for series in study}
    if (count := len({series.first.study_uid for series in study if not reasons[series]})) > 1:
        raise InputError(f"it holds {count} examinations; give the folder of one, or name each phase's own folder")
    chosen, why = _as_named(study, numbers) if numbers else choose_series(study)
    layouts = {series: series.layout() for series in chosen}
    breasts = [[volume for series in breast for volume in layouts[series].volumes] for breast in by_breast(chosen)]
    orders = dict.fromkeys(f"{s.name} by {layout.ordered_by}" for s, layout in layouts.items() if layout.ordered_by)
    named = dict.fromkeys(f"{s.first.series_number} {known_words(s.description)}".strip() for s in chosen)
    notes = [f"the {len(breasts[0])} phases are series {some_of(named, _MOST_LISTED)}, {why}"]
    if orders:
        notes.append(f"volumes ordered within {', '.join(orders)}")
    if others := _set_aside({series: reason for series, reason in reasons.items() if series not in chosen}):
        notes.append(f"set aside: {others}")
    if folder.unreadable:
        notes.append(f"{folder.unreadable} damaged DICOM files were passed over")
    return DicomPhases(_stacks(breasts), _times_s(breasts[0]), tuple(notes))


def find_volume(path: Path) -> Stack:
    """The one volume in a folder that the user has named as a phase."""
    study = split_into_series(read_frames(path).frames)
    parts = [series for series in study if not reason_to_set_aside(series, study)] or study
    if len(parts) > 1 or parts[0].repeats > 1:
        if len(parts) == 1:
            parts[0].layout()  # a better message, if slices are missing
        raise InputError(f"it holds {_listed(parts)}, not one phase; put a whole study in the `dce` column")
    _require_located(parts, study)
    return stacks_of(parts[0].layout().volumes)[0]


def choose_series(study: Sequence[Series]) -> tuple[list[Series], str]:
    """The series of the phases, by their headers: pre-contrast first, and one breast after the other. And why."""
    reasons = {series: reason_to_set_aside(series, study) for series in study}
    groups = candidates([series for series in study if not reasons[series]])
    if not groups:
        listed = some_of((f"{s.describe()}: {reasons[s] or 'not repeated'}" for s in study), _MOST_LISTED)
        raise InputError(f"no T1-weighted volume in it is repeated, as DCE is. It holds {listed}; {_HOW_TO_CHOOSE}")
    chosen: list[Series] = []
    try:
        acquisition, why = choose_acquisition(pair_breasts(groups))
        for group in acquisition.breasts:
            near = [series for series in study if not of_other_breasts(series, group[0])]
            members, tag = arrange(group, near if len(acquisition.breasts) > 1 else study)
            chosen += members
    except Ambiguous as reason:
        example = " ".join(str(series.first.series_number) for series in groups[0])
        raise InputError(
            f"the DCE phases are ambiguous: {reason}. The candidates are {'; or '.join(map(_listed, groups))}; "
            f"{_HOW_TO_CHOOSE}, such as `{example}`"
        ) from None
    _require_located(chosen, study)
    return chosen, why + (f", series ordered by {tag}" if tag else "")


def _stacks(breasts: Sequence[Sequence[Volume]]) -> tuple[Stack, ...]:
    stacks = stacks_of([volume for volumes in breasts for volume in volumes])
    count = len(breasts[0])
    return join_breasts(stacks[:count], stacks[count:]) if len(breasts) > 1 else stacks


def _as_named(study: Sequence[Series], numbers: str) -> tuple[list[Series], str]:
    chosen: list[Series] = []
    for word in re.split(r"[\s,;+]+", numbers.strip()):
        parts = [series for series in study if word in (str(number := series.first.series_number), f"{number}.0")]
        if not parts:
            raise InputError(f"`series` is {numbers!r}, but it holds {_listed(study)}; {_HOW_TO_CHOOSE}")
        best = min(parts, key=lambda series: (preference(series), -len(series.frames)))
        if best in chosen or len({series.first.series_uid for series in parts}) > 1:
            raise InputError(
                f"`series` is {numbers!r}, and the number {word} is not unique; name each series once, or give each "
                "phase's own folder in the `pre`, `post1`, ... columns"
            )
        chosen.append(best)
        chosen += [part for part in parts if preference(part) == preference(best) and of_other_breasts(part, best)]
    _require_located(chosen, study)
    return chosen, "as the cohort table says"


def _require_located(chosen: Sequence[Series], study: Sequence[Series]) -> None:
    """Refuse a series of which some images lack geometry: they may be a whole phase."""
    for series in study:
        wanted = any(same_series(series, each) and series.first.kind is each.first.kind for each in chosen)
        if wanted and not series.first.plane:
            series.layout()


def _listed(several: Sequence[Series]) -> str:
    return some_of((series.describe() for series in several), _MOST_LISTED)


def _set_aside(reasons: dict[Series, str]) -> str:
    numbers: dict[str, dict[int | None, None]] = defaultdict(dict)
    for series, reason in reasons.items():
        numbers[reason or "another protocol or name"][series.first.series_number] = None
    return ", ".join(f"series {some_of(some)} ({reason})" for reason, some in numbers.items())


def _times_s(volumes: Sequence[Volume]) -> tuple[float, ...] | None:
    """Seconds from the injection to the start of each phase, if the headers give a time that fits the phases."""
    injections = [time for volume in volumes[::-1] if (time := volume.frames[0].injection_s) is not None]
    acquired = [time for volume in volumes if (time := earliest(volume.frames, "AcquisitionTime")) is not None]
    if not injections or len(acquired) < len(volumes):
        return None
    times = since(injections[0], np.array(acquired))
    # GE gives every phase of a series the same AcquisitionTime, and its offset in ms as TriggerTime.
    if not np.diff(times).all():
        times += np.array([earliest(volume.frames, "TriggerTime") or 0.0 for volume in volumes]) / 1000
    after = times[times >= 0]
    if (np.diff(times) <= 0).any() or times[0] >= 0 or not after.size or after[0] > _MAX_WAIT_S:
        return None
    return (0.0, *times[1:].tolist())
