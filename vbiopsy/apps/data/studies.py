"""Which of the fetched series are the phases, now that their headers and pixels can be read."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydicom import Dataset

from vbiopsy.core.errors import InputError
from vbiopsy.mri.dicom.breasts import of_other_breasts
from vbiopsy.mri.dicom.choose import choose_series
from vbiopsy.mri.dicom.frames import Kind, read_frames
from vbiopsy.mri.dicom.names import says_before
from vbiopsy.mri.dicom.series import Series, split_into_series
from vbiopsy.mri.intensity import sample, tissue_threshold
from vbiopsy.mri.read import read_study
from vbiopsy.mri.settings import MriSettings
from vbiopsy.mri.source import StudySource
from vbiopsy.mri.study import Study

_CHANGED = 1.5
_MIN_BRIGHTENED_OVER_DARKENED = 1.5
_LATER_VISIT = re.compile(r"^T[2-9]\b|early.treatment|inter.regimen|pre.surgery|MRI.?[2-9]", re.IGNORECASE)


def settle_phases(folder: Path, as_analysed: bool) -> tuple[str, Study]:
    """The `series` cell, and the study that it gives. With `as_analysed`, the series are the phases by number."""
    frames = read_frames(folder).frames
    if all(frame.kind is Kind.DERIVED for frame in frames):  # copies that a workstation made; the names were vetted
        frames = tuple(replace(frame, kind=Kind.MAGNITUDE) for frame in frames)
    fetched = split_into_series(frames)
    if as_analysed:
        return _read(folder, _in_the_first_plane(fetched))
    errors = []
    for candidates in _attempts(fetched):
        try:
            cell, study = _read(folder, choose_series(candidates)[0])
            _require_contrast(study)
            return cell, study
        except InputError as error:
            errors.append(error)
    raise errors[0]


def require_first_visit(header: Dataset) -> None:
    """The index has only dates, and a patient's earliest study there may have followed some treatment."""
    visit = f"{header.get('ClinicalTrialTimePointID', '')} {header.get('ClinicalTrialTimePointDescription', '')}"
    if _LATER_VISIT.search(visit):
        raise InputError("its earliest study is not the visit before treatment", "go on without this patient")


def _attempts(fetched: Sequence[Series]) -> Iterator[Sequence[Series]]:
    """All of them; then from each later start, since an acquisition may have been tried out, or stopped and redone."""
    yield fetched
    for index, series in enumerate(fetched[1:], 1):
        may_be_first = says_before(series.description) or series.repeats > 1
        if may_be_first and not of_other_breasts(series, fetched[index - 1]):
            yield fetched[index:]


def _in_the_first_plane(fetched: Sequence[Series]) -> list[Series]:
    return [series for series in fetched if series.view == fetched[0].view]


def _read(folder: Path, chosen: Sequence[Series]) -> tuple[str, Study]:
    cell = " ".join(map(str, dict.fromkeys(series.first.series_number for series in chosen)))
    return cell, read_study(StudySource(dce=folder, series=cell), MriSettings())


def _require_contrast(study: Study) -> None:
    """Between two volumes with no injection, noise and motion darken as much tissue as they brighten."""
    pre = sample(study, 0)
    post = sample(study, study.post_index)
    tissue = np.maximum(pre, post) > tissue_threshold(study)
    brightened = np.count_nonzero(tissue & (post > _CHANGED * pre))
    darkened = np.count_nonzero(tissue & (pre > _CHANGED * post))
    if brightened <= _MIN_BRIGHTENED_OVER_DARKENED * darkened:
        raise InputError(
            "nothing enhances between the first phases of its dynamic series",
            "look at its series, and add a row with their numbers in `series`",
        )
