"""Which series of a study could be its DCE phases, and in which order."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from vbiopsy.core.errors import InputError
from vbiopsy.mri.dicom.breasts import by_breast, of_other_breasts
from vbiopsy.mri.dicom.frames import CLOCKS, Kind
from vbiopsy.mri.dicom.names import (
    before_the_baseline,
    ge_name,
    ge_phase,
    is_philips_subtraction,
    says_after,
    says_before,
    says_other_contrast,
    stem,
)
from vbiopsy.mri.dicom.series import Series, earliest, since

MIN_SLICES = 3
MAX_T1_REPETITION_MS = 900.0
MAX_T1_ECHO_MS = 30.0

_SIGNAL = (Kind.WATER, Kind.MAGNITUDE, Kind.IN_PHASE, Kind.OPPOSED_PHASE)
"""Kinds that show enhancement, best first."""
_SAME_TIMING = 0.05
_OTHER_BREAST = "the other breast"
_BEFORE_THE_BASELINE = "earlier than the series that the subtractions take as pre-contrast"
_SERIES_TAGS = ("AcquisitionTime", "ContentTime", "TriggerTime", "TemporalPositionIdentifier")


class Ambiguous(InputError):
    """The series do not say which are the phases. The text is the reason."""


def reason_to_set_aside(series: Series, study: Sequence[Series]) -> str:
    """Why this series cannot be a phase; empty if it can."""
    first = series.first
    siblings = [other for other in study if other is not series and same_series(series, other)]
    if first.kind not in _SIGNAL:
        return first.kind.value
    if is_philips_subtraction(series.description, [other.description for other in study]):
        return Kind.DERIVED.value
    if first.series_number in before_the_baseline({each.first.series_number or 0: each.description for each in study}):
        return _BEFORE_THE_BASELINE
    if _is_other_contrast(series):
        return "not T1-weighted"
    if first.plane is None:
        return "no geometry"
    three_planes = len({part.view for part in (series, *siblings) if part.view})
    if len(series.by_position) < MIN_SLICES or three_planes == 3:
        return "localizer"
    if any(_same_plane(series, other) and preference(other) < preference(series) for other in siblings):
        return "a further echo or Dixon image"
    return ""


def preference(series: Series) -> tuple[int, float]:
    """Lower is better, among the parts of one series."""
    kind = series.first.kind
    return _SIGNAL.index(kind) if kind in _SIGNAL else len(_SIGNAL), series.first.protocol.echo_ms or 0


def same_series(one: Series, other: Series) -> bool:
    return (one.first.series_uid, one.first.series_number) == (other.first.series_uid, other.first.series_number)


def candidates(usable: Sequence[Series]) -> list[list[Series]]:
    """Groups of series with one protocol, of one breast or both, and at least two volumes.

    Slice positions play no other part, so that an incomplete phase fails the study and does not just drop out of it.
    """
    groups: list[list[Series]] = []
    for series in usable:
        group = next((group for group in groups if _same_protocol(group[0], series)), None)
        group.append(series) if group else groups.append([series])
    groups = [breast for group in groups for breast in by_breast(group)]
    repeated = [group for group in groups if sum(series.repeats for series in group) > 1]
    if any(group[0].first.kind is Kind.WATER for group in repeated):
        return [group for group in repeated if group[0].first.kind in (Kind.WATER, Kind.MAGNITUDE)]
    return repeated


def arrange(group: Sequence[Series], study: Sequence[Series]) -> tuple[list[Series], str]:
    """A candidate's series, pre-contrast first, and the tag that ordered them."""
    members, tag = _in_time_order(_named_alike(group))
    first = members[0]
    if says_after(first.description) or any(
        says_before(series.description) and not says_before(first.description) for series in members
    ):
        raise Ambiguous(f"the earliest, {first.name}, does not seem to be the pre-contrast one")
    if len({len(series.by_position) for series in members}) > 1:
        raise Ambiguous("the phases differ in their number of slices, so some may be incomplete")
    if 1 < sum(says_before(series.description) for series in members) < len(members):
        raise Ambiguous("several series are named as pre-contrast")
    for other in study:
        role = "" if other in group else _possible_role(other, members)
        if role == _OTHER_BREAST:
            raise Ambiguous(f"{other.name} is of the other breast, whose later phases are missing")
        if role and reason_to_set_aside(other, study) != _BEFORE_THE_BASELINE:
            raise Ambiguous(f"{other.name} may be {role}, but its geometry or protocol differs")
    return members, tag


def _same_plane(one: Series, other: Series) -> bool:
    return bool(one.first.plane and other.first.plane and one.first.plane.matches(other.first.plane))


def _same_protocol(one: Series, other: Series) -> bool:
    a, b = one.first.protocol, other.first.protocol
    pairs = (a.repetition_ms, b.repetition_ms), (a.echo_ms, b.echo_ms), (a.flip_degrees, b.flip_degrees)
    return (
        _same_plane(one, other)
        and (one.first.kind, a.fat_suppressed) == (other.first.kind, b.fat_suppressed)
        and all(x is None or y is None or math.isclose(x, y, rel_tol=_SAME_TIMING) for x, y in pairs)
    )


def _named_alike(group: Sequence[Series]) -> list[Series]:
    """Leave out other T1 series with the same protocol, where the names make plain which those are."""
    ge_names = {ge_name(series.description) for series in group if ge_phase(series.description)}
    if bare := [
        series for series in group if not ge_phase(series.description) and ge_name(series.description) in ge_names
    ]:
        if len(ge_names) > 1 or sum(series.repeats for series in bare) > 1:
            raise Ambiguous("more than one volume has the name of GE's pre-contrast phase")
        return [series for series in group if ge_name(series.description) in ge_names]
    if len({stem(series.description) for series in group}) == 1:
        return list(group)
    before = [series for series in group if says_before(series.description)]
    phases = Counter(stem(series.description) for series in group if says_after(series.description))
    for anchor in before or [
        series for series in group if stem(series.description) in phases and not says_after(series.description)
    ]:
        alike = [series for series in group if stem(series.description) == stem(anchor.description)]
        others = [series for series in group if series not in alike]
        if sum(series.repeats for series in alike) > 1 and not any(
            s.repeats > 1 or says_after(s.description) for s in others
        ):
            return alike
    if len(before) == 1 and len({stem(series.description) for series in group if series not in before}) == 1:
        return list(group)
    raise Ambiguous("series with one protocol have unrelated names")


def _in_time_order(members: list[Series]) -> tuple[list[Series], str]:
    if len(members) == 1:
        return members, ""
    columns = {tag: starts for tag in _SERIES_TAGS if (starts := _starts(members, tag)) is not None}
    columns["their names"] = np.array([ge_phase(series.description) for series in members])
    # Series numbers decide only where nothing else differs: a tie among others' times is a copy of a series.
    if all(len(set(values)) == 1 for values in columns.values()):
        columns["SeriesNumber"] = np.array([series.first.series_number or 0 for series in members])
    for tag, values in columns.items():
        if len(set(values)) == len(members):
            return [members[index] for index in np.argsort(values)], tag
    raise Ambiguous("some of the series have the same time, as copies or two reconstructions of one phase would")


def _starts(members: Sequence[Series], tag: str) -> np.ndarray | None:
    values = [earliest(series.frames, tag) for series in members]
    starts = np.array([each for each in values if each is not None])
    if len(starts) < len(members):
        return None
    return since(starts[0], starts) if tag in CLOCKS else starts


def _possible_role(other: Series, members: Sequence[Series]) -> str:
    """What a series that was left out may be to the candidate, if its absence would shift the phases unnoticed."""
    first, number = members[0], other.first.series_number or 0
    if other.first.kind is not first.first.kind or _is_other_contrast(other):
        return ""
    if any(same_series(other, member) for member in members):
        return ""
    if of_other_breasts(other, first) and _same_protocol(other, first) and says_before(other.description):
        return _OTHER_BREAST
    numbers = [member.first.series_number or 0 for member in members]
    same_name = bool(stem(first.description)) and stem(other.description) == stem(first.description)
    if same_name and min(numbers) < number < max(numbers) and not says_before(other.description):
        return "one of the phases"
    same_look = _same_plane(other, first) and other.first.protocol.fat_suppressed == first.first.protocol.fat_suppressed
    before = (says_before(other.description) and same_look) or (same_name and number < min(numbers))
    known = says_before(first.description) or any(
        ge_phase(member.description) and ge_name(member.description) == ge_name(first.description) for member in members
    )
    return "the pre-contrast phase" if before and not known else ""


def _is_other_contrast(series: Series) -> bool:
    protocol = series.first.protocol
    return (
        (protocol.repetition_ms or 0) > MAX_T1_REPETITION_MS
        or (protocol.echo_ms or 0) > MAX_T1_ECHO_MS
        or says_other_contrast(series.description)
    )
