"""One study's radiomics from images in memory. They go through the commands' own job, by way of temporary files."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import SimpleITK as sitk

from vbiopsy.apps.study.imaging.exports import Exported
from vbiopsy.apps.study.imaging.job import ImagingJob, analyze_patient
from vbiopsy.apps.study.imaging.outcome import Imaging
from vbiopsy.core.errors import InputError, wrong_type
from vbiopsy.mri.phases import phase_name
from vbiopsy.mri.source import StudySource
from vbiopsy.runs.config import Config
from vbiopsy.runs.resume import Entry

Image = sitk.Image | Path | str

DOUBTS = "doubts"
"""The key in `attrs` of the doubts that the caller accepted."""
_PATIENT = "study"
_AN_IMAGE = "a SimpleITK image or a path; an array lacks the voxel size and direction"


def measure(
    phases: Sequence[Image] | Image,
    mask: Image,
    config: Config,
    times_s: Sequence[float] | None,
    label: str | int | None,
    accept_doubtful: bool,
) -> pd.Series:
    with TemporaryDirectory(prefix="vbiopsy-") as name:
        folder = Path(name)
        try:
            imaging = _analyze(_source(phases, mask, times_s, label, folder), config, folder)
        except InputError as error:
            raise InputError(str(error).replace(f"{folder}{os.sep}", "")) from None
        preview = imaging.previews()[_PATIENT]
        if preview.doubts and not accept_doubtful:
            raise InputError(
                f"this study needs review, and `vbiopsy run` would withhold it: {'; '.join(preview.doubts)}",
                "check the mask and the order of the phases, and pass accept_doubtful=True if they are right",
            )
        (table,) = imaging.tables([_PATIENT])
    radiomics = table.iloc[0]
    radiomics.attrs = {DOUBTS: preview.doubts, "notes": preview.notes}
    return radiomics


def _analyze(source: StudySource, config: Config, folder: Path) -> Imaging:
    mask = Entry(folder / "mask" / "entry")
    radiomics = Entry(folder / "radiomics" / "entry")
    analyze_patient(ImagingJob(_PATIENT, source, config, mask, radiomics, perturb=False, segmenter_digest=""))
    return Imaging(
        masks={_PATIENT: mask},
        radiomics={_PATIENT: radiomics},
        failed={},
        exported=Exported(),
        origins={},
        standings={},
        strangers=(),
    )


def _source(
    phases: Sequence[Image] | Image, mask: Image, times_s: Sequence[float] | None, label: str | int | None, folder: Path
) -> StudySource:
    """As a row of the cohort table would give it."""
    files: tuple[Path, ...] = ()
    whole = None
    if isinstance(phases, list | tuple):
        files = tuple(_file(phase_name(index), phase, folder) for index, phase in enumerate(phases))
    elif isinstance(phases, sitk.Image | str | os.PathLike):
        whole = _file("phases", phases, folder)
    if not files and whole is None:
        raise wrong_type("phases", phases, "a list of SimpleITK images, the pre-contrast one first, or one 4-D image")
    return StudySource(
        phases=files,
        dce=whole,
        mask=_file("mask", mask, folder),
        label=None if label is None else str(label),
        times=None if times_s is None else _times(times_s),
    )


def _file(name: str, image: object, folder: Path) -> Path:
    if isinstance(image, str | os.PathLike):
        return Path(image).expanduser()
    if not isinstance(image, sitk.Image):
        raise wrong_type(name, image, _AN_IMAGE)
    path = folder / f"{name}.nrrd"
    sitk.WriteImage(image, path)
    return path


def _times(times_s: Sequence[float]) -> str:
    if isinstance(times_s, str) or not isinstance(times_s, Iterable):
        raise wrong_type("times_s", times_s, "a list of the seconds from the injection to each phase after the first")
    return " ".join(map(str, times_s))
