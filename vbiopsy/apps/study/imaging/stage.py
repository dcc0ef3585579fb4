"""Masks and radiomics for a cohort, redoing only the patients whose inputs or settings changed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from vbiopsy.apps.study.imaging.exports import export_cohort
from vbiopsy.apps.study.imaging.folder import ImagingFolder
from vbiopsy.apps.study.imaging.job import (
    MASK_FILE,
    ImagingJob,
    reading_settings,
    wants_kinetics,
)
from vbiopsy.apps.study.imaging.outcome import Imaging
from vbiopsy.apps.study.imaging.reviewing import chosen_masks, record_masks
from vbiopsy.apps.study.imaging.workers import run_jobs
from vbiopsy.core.errors import InputError
from vbiopsy.core.files import file_stems
from vbiopsy.inputs.cohort import Cohort, Patient
from vbiopsy.mri.segment.folders import segmenter_digest
from vbiopsy.runs.binding import bind_decisions
from vbiopsy.runs.config import Config
from vbiopsy.runs.executors.outcome import Failure
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.resume import Entry, code_digest, file_stamps, keys_of, reuse_or_make
from vbiopsy.runs.standing import standing_of
from vbiopsy.runs.status import Status

_MASK_CODE = ("apps/study/imaging/job.py", "core", "learn", "mri")
"""The key of the radiomics holds that of the mask, and so this code too."""


def analyze_images(
    cohort: Cohort, folder: ImagingFolder, config: Config, *, radiomics: bool, perturbed: Collection[str] = ()
) -> Imaging:
    """Writes masks/, the exports that were asked for and, with `radiomics`, radiomics.csv."""
    stems = file_stems(cohort.names)
    mask_files = {name: folder.path / _mask_name(stem) for name, stem in stems.items()}
    chosen = chosen_masks(cohort, folder.path, bind_decisions(folder.path, mask_files))

    segmenter = segmenter_digest(config.segmentation) if any(not p.study.mask for p in cohort.usable) else ""
    jobs = []
    first_jobs = []
    for patient in cohort.usable:
        job_with = partial(_job, patient, folder, config, segmenter, radiomics, patient.name in perturbed)
        first_jobs.append(job_with(None))
        jobs.append(job_with(chosen[patient.name]) if patient.name in chosen else first_jobs[-1])
    failed = _work_on(jobs, stems, folder, config, "Radiomics" if radiomics else "Masks")
    in_use = record_masks(first_jobs, jobs, folder, config)

    # A row for a patient who had no mask before is about this one. The explorer may also have added rows meanwhile.
    review = bind_decisions(folder.path, mask_files)
    standings = {name: standing_of(name, mask, review, folder.accept_doubtful) for name, mask in in_use.items()}
    rejected = {name for name, standing in standings.items() if standing.state == "rejected"}
    failed = {name: status for name, status in failed.items() if name not in rejected or status.stage == "mri"}
    standings = {name: standing for name, standing in standings.items() if name not in failed}
    used = {name for name, standing in standings.items() if standing.is_used}

    without_mask = rejected | {patient for patient, status in failed.items() if status.stage == "mri"}
    imaging = Imaging(
        masks={job.patient: job.mask for job in jobs if job.mask.done},
        radiomics={job.patient: job.radiomics for job in jobs if job.radiomics and job.patient in used},
        failed=failed,
        exported=export_cohort(jobs, without_mask, stems, folder, config),
        origins={name: mask.origin for name, mask in in_use.items()},
        standings=standings,
        strangers=tuple(review.strangers),
    )
    if radiomics:
        _publish_radiomics(imaging, folder)
    return imaging


def _work_on(
    jobs: Sequence[ImagingJob], stems: Mapping[str, str], folder: ResultsFolder, config: Config, description: str
) -> dict[str, Status]:
    """Do the jobs and write masks/. Returns those who failed."""
    failed = {}
    for job, outcome in run_jobs(jobs, config, description):
        if isinstance(outcome, Failure):
            failed[job.patient] = Status(
                job.patient, "failed", "radiomics" if job.mask.done else "mri", outcome.message
            )

    for job in jobs:
        try:
            _publish_mask(job, folder, _mask_name(stems[job.patient]))
        except InputError as error:
            message = f"{error}; to use it as it is, name it in the `mask` column"
            failed[job.patient] = Status(job.patient, "failed", "mri", message)
    return failed


def _job(
    patient: Patient,
    folder: ResultsFolder,
    config: Config,
    segmenter: str,
    radiomics: bool,
    perturb: bool,
    chosen: Path | None,
) -> ImagingJob:
    """`chosen` is the mask that was chosen in the explorer. It is stored apart, so the segmenter's own is kept."""
    name = patient.name
    source = replace(patient.study, mask=chosen, label=None) if chosen else patient.study
    segmenter = "" if patient.study.mask else segmenter
    depends_on = source, file_stamps(source.paths), reading_settings(config), "" if chosen else segmenter
    mask = Entry.of(folder, "chosen" if chosen else "mask", name, *depends_on, code_digest(*_MASK_CODE))
    settings = config.mri, config.radiomics.model_dump(exclude={"kinetics"}), wants_kinetics(config), perturb
    features = Entry.of(folder, "radiomics", name, mask.key, settings, code_digest("radiomics"))
    return ImagingJob(name, source, config, mask, features if radiomics else None, perturb, segmenter, bool(chosen))


def _mask_name(stem: str) -> str:
    return f"masks/{stem}.nii.gz"


def _publish_mask(job: ImagingJob, folder: ResultsFolder, name: str) -> None:
    if job.source.mask and job.source.mask.resolve() == (folder.path / name).resolve():
        folder.disown(name)  # an earlier result, perhaps corrected, that is now the user's input
    elif job.mask.done:
        folder.copy(name, job.mask.path / MASK_FILE)


def _publish_radiomics(imaging: Imaging, folder: ResultsFolder) -> None:
    if not imaging.radiomics:
        # A run that then stops removes nothing, and an earlier table may hold patients who are now left out.
        if folder.intact_digest("radiomics.csv"):
            folder.claim("radiomics.csv").unlink()
        return

    def write() -> None:
        [table] = imaging.tables(list(imaging.radiomics))
        folder.write_table("radiomics.csv", table.reset_index())

    depends_on = [keys_of(imaging.radiomics), code_digest("apps/study/imaging", "core", "runs")]
    reuse_or_make(folder, "radiomics.csv", depends_on, write, type(None))
