"""Masks and radiomics for a cohort, redoing only the patients whose inputs or settings changed."""

import gzip
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.study.imaging.exports import Exported, export_cohort
from vbiopsy.apps.study.imaging.folder import ImagingFolder
from vbiopsy.apps.study.imaging.job import (
    MASK_FILE,
    NAMES_FILE,
    PREVIEW_FILE,
    VALUES_FILE,
    ImagingJob,
    reading_settings,
)
from vbiopsy.apps.study.imaging.workers import run_jobs
from vbiopsy.core.errors import InputError
from vbiopsy.core.files import file_stems
from vbiopsy.inputs.cohort import Cohort, Patient
from vbiopsy.mri.preview import MaskPreview
from vbiopsy.mri.segment.folders import segmenter_digest
from vbiopsy.runs.config import Config
from vbiopsy.runs.executors.outcome import Failure
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.resume import Entry, code_digest, file_stamps, keys_of, reuse_or_make
from vbiopsy.runs.status import Status

_MASK_CODE = ("apps/study/imaging/job.py", "core", "learn", "mri")
"""The key of the radiomics holds that of the mask, and so this code too."""


@dataclass(frozen=True)
class Imaging:
    masks: dict[str, Entry]
    radiomics: dict[str, Entry]
    failed: dict[str, Status]
    exported: Exported

    @property
    def preview_files(self) -> dict[str, Path]:
        return {patient: entry.path / PREVIEW_FILE for patient, entry in self.masks.items()}

    def previews(self) -> dict[str, MaskPreview]:
        """Their notes include those on the exports."""
        previews = {patient: MaskPreview.read(path) for patient, path in self.preview_files.items()}
        for patient in previews.keys() & self.exported.notes.keys():
            notes = (*previews[patient].notes, *self.exported.notes[patient])
            previews[patient] = previews[patient].model_copy(update={"notes": notes})
        return previews

    def tables(self, patients: Sequence[str], *, perturbed: bool = False) -> list[pd.DataFrame]:
        """These patients' radiomics: one table for the mask itself or, if `perturbed`, one for each change of it."""
        folders = [self.radiomics[patient].path for patient in patients]
        names = gzip.decompress((folders[0] / NAMES_FILE).read_bytes()).decode().splitlines()
        outlines = slice(1, None) if perturbed else slice(1)
        values = np.stack([np.load(folder / VALUES_FILE)[outlines] for folder in folders], axis=1)
        return [pd.DataFrame(table, pd.Index(patients, name="patient"), names) for table in values]


def analyze_images(
    cohort: Cohort, folder: ImagingFolder, config: Config, *, radiomics: bool, perturbed: Collection[str] = ()
) -> Imaging:
    """Writes masks/, the exports that were asked for and, with `radiomics`, radiomics.csv."""
    segmenter = segmenter_digest(config.segmentation) if any(not p.study.mask for p in cohort.usable) else ""
    jobs = [_job(patient, folder, config, segmenter, radiomics, patient.name in perturbed) for patient in cohort.usable]
    failed = {}
    for job, outcome in run_jobs(jobs, config, "Radiomics" if radiomics else "Masks"):
        if isinstance(outcome, Failure):
            failed[job.patient] = Status(
                job.patient, "failed", "radiomics" if job.mask.done else "mri", outcome.message
            )

    stems = file_stems(patient.name for patient in cohort.patients)
    for job in jobs:
        try:
            _publish_mask(job, folder, f"masks/{stems[job.patient]}.nii.gz")
        except InputError as error:
            message = f"{error}; to use it as it is, name it in the `mask` column"
            failed[job.patient] = Status(job.patient, "failed", "mri", message)

    without_mask = {patient for patient, status in failed.items() if status.stage == "mri"}
    imaging = Imaging(
        masks={job.patient: job.mask for job in jobs if job.mask.done},
        radiomics={job.patient: job.radiomics for job in jobs if job.radiomics and job.patient not in failed},
        failed=failed,
        exported=export_cohort(jobs, without_mask, stems, folder, config),
    )
    if imaging.radiomics:
        _publish_radiomics(imaging, folder)
    return imaging


def _job(
    patient: Patient, folder: ResultsFolder, config: Config, segmenter: str, radiomics: bool, perturb: bool
) -> ImagingJob:
    name = patient.name
    source = patient.study
    reading = reading_settings(config)
    segmenter = "" if source.mask else segmenter
    stamps = file_stamps(source.paths)
    mask = Entry.of(folder, "mask", name, source, stamps, reading, segmenter, code_digest(*_MASK_CODE))
    settings = config.mri, config.radiomics, perturb
    features = Entry.of(folder, "radiomics", name, mask.key, settings, code_digest("radiomics"))
    return ImagingJob(name, source, config, mask, features if radiomics else None, perturb, segmenter)


def _publish_mask(job: ImagingJob, folder: ResultsFolder, name: str) -> None:
    if job.source.mask and job.source.mask.resolve() == (folder.path / name).resolve():
        folder.disown(name)  # an earlier result, perhaps corrected, that is now the user's input
    elif job.mask.done:
        folder.copy(name, job.mask.path / MASK_FILE)


def _publish_radiomics(imaging: Imaging, folder: ResultsFolder) -> None:
    def write() -> None:
        [table] = imaging.tables(list(imaging.radiomics))
        folder.write_table("radiomics.csv", table.reset_index())

    depends_on = [keys_of(imaging.radiomics), code_digest("apps/study/imaging", "core", "runs")]
    reuse_or_make(folder, "radiomics.csv", depends_on, write, type(None))
