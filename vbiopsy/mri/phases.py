"""From a cohort row to the phases of its study, by headers alone."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from vbiopsy.core.errors import InputError
from vbiopsy.mri.dicom.choose import find_phases, find_volume
from vbiopsy.mri.files import is_image_file, open_image_file
from vbiopsy.mri.forms import Qform, disagreement, same_voxels
from vbiopsy.mri.grid import Grid
from vbiopsy.mri.settings import MriSettings
from vbiopsy.mri.source import StudySource
from vbiopsy.mri.stack import Stack, about, require_within_limits

MIN_SHARED_VOLUME = 0.5
"""The share of the pre-contrast volume that every later phase must cover."""


@dataclass(frozen=True)
class Part:
    """A stack, and the cell of the cohort table that named it."""

    column: str
    path: Path
    stack: Stack


@dataclass(frozen=True)
class StudyHeader:
    parts: tuple[Part, ...]
    count: int
    post_index: int
    times_s: tuple[float, ...] | None
    notes: tuple[str, ...]

    @property
    def file_grid(self) -> Grid:
        return self.parts[0].stack.grid

    @property
    def post(self) -> Stack:
        """The stack that holds `post`."""
        return [part.stack for part in self.parts for _ in range(part.stack.count)][self.post_index]

    @property
    def qforms(self) -> tuple[Qform, ...]:
        return tuple(part.stack.qform for part in self.parts if part.stack.qform)


def phase_name(index: int) -> str:
    return f"post{index}" if index else "pre"


def open_study(source: StudySource, settings: MriSettings) -> StudyHeader:
    if bool(source.phases) == (source.dce is not None):
        raise InputError("fill in either `dce`, or `pre`, `post1` and so on, but not both")
    if source.series and (source.dce is None or is_image_file(source.dce)):
        raise InputError(f"`series` is {source.series!r}, but `dce` is no DICOM folder; empty the `series` cell")
    times_s: tuple[float, ...] | None = None
    notes: tuple[str, ...] = ()
    if source.dce is None:
        parts = [open_phase(phase_name(index), path) for index, path in enumerate(source.phases)]
    else:
        with about("dce", source.dce):
            if is_image_file(source.dce):
                stacks: tuple[Stack, ...] = (open_image_file(source.dce),)
            else:
                found = find_phases(source.dce, source.series)
                stacks, times_s, notes = found.stacks, found.times_s, found.notes
        parts = [Part("dce", source.dce, stack) for stack in stacks]
    _require_one_placement(parts)
    notes += tuple(dict.fromkeys(note for part in parts for note in part.stack.notes))
    count = _count_phases(parts)
    if source.times:
        times_s = _parse_times(source.times, count)
    post_index, why = _choose_post(times_s, settings)
    return StudyHeader(tuple(parts), count, post_index, times_s, (*notes, why) if count > 2 else notes)


def open_phase(column: str, path: Path) -> Part:
    with about(column, path):
        stack = open_image_file(path) if is_image_file(path) else find_volume(path)
        if stack.count > 1:
            raise InputError(f"it holds {stack.count} volumes, not one phase; put a whole study in the `dce` column")
    return Part(column, path, stack)


def _require_one_placement(parts: list[Part]) -> None:
    """Phases that must be resampled onto each other need one position each."""
    if all(same_voxels(part.stack.grid, parts[0].stack.grid) for part in parts):
        return
    for part in parts:
        if part.stack.qform:
            with about(part.column, part.path):
                raise disagreement("its", part.stack.qform, "another phase")


def _count_phases(parts: list[Part]) -> int:
    count, pre = sum(part.stack.count for part in parts), parts[0].stack.grid
    with about(parts[0].column, parts[0].path):
        if count < 2:
            raise InputError("there is only one phase; a study needs a pre-contrast phase and at least one after it")
        require_within_limits(count, count * pre.size)
    for part in parts[1:]:
        with about(part.column, part.path):
            if (share := pre.share_inside(part.stack.grid)) < MIN_SHARED_VOLUME:
                raise InputError(
                    f"it covers {share:.0%} of the pre-contrast phase (this phase {part.stack.grid.extent}, "
                    f"pre-contrast {pre.extent}); check that both are of one examination"
                )
    return count


def _parse_times(text: str, count: int) -> tuple[float, ...]:
    try:
        times = [float(word) for word in re.split(r"[\s;,]+", text.strip())]
    except ValueError:
        times = []
    if len(times) != count - 1 or not all(map(math.isfinite, times)) or times != sorted(set(times)) or times[-1] <= 0:
        raise InputError(
            f"`times` is {text!r}; give the seconds from the injection to each of the {count - 1} phases after "
            "`pre`, rising and with spaces between them, such as `90 180 270`"
        )
    return (0.0, *times)


def _choose_post(times_s: tuple[float, ...] | None, settings: MriSettings) -> tuple[int, str]:
    if times_s is None:
        return 1, "post is post1, since the time of injection is not known"
    after = [index for index in range(1, len(times_s)) if times_s[index] >= 0]
    index = min(after, key=lambda index: abs(times_s[index] - settings.post_time_s))
    return index, f"post is post{index}, at {times_s[index]:.0f} s the nearest to {settings.post_time_s:g} s"
