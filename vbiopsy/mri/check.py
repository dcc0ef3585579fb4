"""What would fail for a patient's MRI, from headers alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from vbiopsy.core.errors import InputError
from vbiopsy.mri.files import is_image_file, open_image_file
from vbiopsy.mri.forms import Qform
from vbiopsy.mri.grid import Grid
from vbiopsy.mri.masks import check_mask
from vbiopsy.mri.phases import open_phase, open_study, phase_name
from vbiopsy.mri.settings import MriSettings
from vbiopsy.mri.source import StudySource
from vbiopsy.mri.stack import about


@dataclass(frozen=True)
class StudyCheck:
    problems: tuple[str, ...]
    notes: tuple[str, ...]


def check_study(source: StudySource, settings: MriSettings) -> StudyCheck:
    """Every cell is looked at, so that one problem does not hide the next."""
    problems: list[str] = []
    notes: tuple[str, ...] = ()
    qforms: tuple[Qform, ...] = ()
    grid = None
    try:
        header = open_study(source, settings)
    except InputError as error:
        grid = _check_each_phase(source, problems)
        problems += [] if str(error) in problems else [str(error)]
    else:
        grid = header.file_grid
        qforms = header.qforms
        notes = (f"{header.count} phases of {grid}", *header.notes)
        if source.phases and source.phases[0].samefile(source.phases[header.post_index]):
            problems.append(f"pre and {phase_name(header.post_index)} are the same file; correct the cohort table")
    # A box is not used where there is a mask.
    column, path, label = ("mask", source.mask, source.label) if source.mask else ("box", source.box, None)
    with _collected(problems):
        if path and grid:
            check_mask(column, path, grid, qforms, label)
        elif path:
            with about(column, path):
                open_image_file(path) if is_image_file(path) else path.stat()
    return StudyCheck(tuple(problems), notes)


def _check_each_phase(source: StudySource, problems: list[str]) -> Grid | None:
    """The grid of the first phase that opens."""
    grids = []
    for index, path in enumerate(source.phases):
        with _collected(problems):
            grids.append(open_phase(phase_name(index), path).stack.grid)
    return grids[0] if grids else None


@contextmanager
def _collected(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        problems.append(str(error))
