"""The exports of a cohort. They come after the masks and radiomics, whose keys know nothing of them."""

import shutil
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from vbiopsy.apps.study.imaging.export_job import ExportJob, export_patient
from vbiopsy.apps.study.imaging.folder import ImagingFolder
from vbiopsy.apps.study.imaging.job import MASK_FILE, ImagingJob, reading_settings
from vbiopsy.core.errors import InputError
from vbiopsy.core.files import file_digest
from vbiopsy.core.settings import Settings
from vbiopsy.mri.dicom.seg import Algorithm
from vbiopsy.mri.segment.folders import find_segmenter
from vbiopsy.runs.config import Config
from vbiopsy.runs.executors.each import run_each
from vbiopsy.runs.executors.outcome import Failure
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.resume import Entry, code_digest, file_stamps

PHASES, DICOM_SEG = "phases", "dicom-seg"
"""The subfolders of the results."""
_TITLES = {PHASES: "NIfTI phases", DICOM_SEG: "DICOM-SEG"}
_CODE = ("apps/study/imaging/export_job.py", "apps/study/imaging/exports.py", "core", "mri")
_RECORD_FILE = "record.json"
_SEGMENTER_NAMES = {
    "network": "vbiopsy network, trained by the user",
    "bundle": "MONAI bundle, run by vbiopsy",
    "nnunet": "nnU-Net, run by vbiopsy",
    "ftv": "vbiopsy functional tumor volume",
}


class _Record(Settings):
    digests: dict[str, str]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Exported:
    counts: dict[str, int] = field(default_factory=dict)
    """For each export that was asked for, the patients who got it."""
    notes: dict[str, list[str]] = field(default_factory=dict)

    def added_to(self, headline: str) -> str:
        sentences = [f"Patients with {_TITLES[kind]} in {kind}/: {count}." for kind, count in self.counts.items()]
        if self.counts.get(DICOM_SEG):
            sentences.append("The DICOM-SEG files hold the patients' identifiers.")
        if self.notes:
            sentences.append("status.csv says why an export is missing or differs.")
        return " ".join([headline, *sentences])


def export_cohort(
    jobs: Sequence[ImagingJob],
    without_mask: Collection[str],
    stems: Mapping[str, str],
    folder: ImagingFolder,
    config: Config,
) -> Exported:
    """A patient with no mask gets the phases all the same, to draw one on."""
    wanted = {}
    if folder.exports.export_phases:
        wanted[PHASES] = [_phases_job(job, stems[job.patient], folder) for job in jobs]
    if folder.exports.export_dicom_seg:
        masked = [job for job in jobs if job.patient not in without_mask]
        wanted[DICOM_SEG] = [_seg_job(job, stems[job.patient], folder) for job in masked]

    shutil.rmtree(_scratch(folder), ignore_errors=True)  # a killed run may have left identifiers there
    try:
        outcomes = {kind: _export(kind, each, folder, config) for kind, each in wanted.items()}
    finally:
        shutil.rmtree(_scratch(folder), ignore_errors=True)

    notes: dict[str, list[str]] = defaultdict(list)
    for kind in _TITLES:
        records = outcomes.get(kind, {})
        _remove_all_but({name for record in records.values() for name in record.digests}, kind, folder)
        for patient, record in records.items():
            notes[patient] += record.notes
    return Exported(
        counts={kind: sum(bool(record.digests) for record in records.values()) for kind, records in outcomes.items()},
        notes={patient: texts for patient, texts in notes.items() if texts},
    )


def _scratch(folder: ResultsFolder) -> Path:
    return folder.private.resolve() / "exporting"


def _phases_job(job: ImagingJob, stem: str, folder: ResultsFolder) -> ExportJob:
    images = replace(job.source, mask=None, box=None, side=None, label=None)
    depends_on = stem, images, file_stamps(images.paths), reading_settings(job.config), code_digest(*_CODE)
    record = Entry.of(folder, PHASES, job.patient, *depends_on)
    return ExportJob(job.patient, stem, images, job.config.mri, record, _scratch(folder) / record.key)


def _seg_job(job: ImagingJob, stem: str, folder: ResultsFolder) -> ExportJob:
    algorithm = _algorithm(job)
    depends_on = stem, job.mask.key, algorithm, version("vbiopsy"), version("highdicom"), code_digest(*_CODE)
    record = Entry.of(folder, DICOM_SEG, job.patient, *depends_on)
    scratch = _scratch(folder) / record.key
    return ExportJob(
        job.patient, stem, job.source, job.config.mri, record, scratch, job.mask.path / MASK_FILE, algorithm
    )


def _algorithm(job: ImagingJob) -> Algorithm | None:
    if job.source.mask and not job.chosen:
        return None
    segmenter = job.config.segmentation.segmenter
    kind = find_segmenter(segmenter).kind
    return Algorithm(
        type="SEMIAUTOMATIC" if job.chosen or job.source.box or job.source.side else "AUTOMATIC",
        name="vbiopsy bundled network" if segmenter == "bundled" else _SEGMENTER_NAMES[kind],
        learned=kind != "ftv",
        digest=job.segmenter_digest[:12],
    )


def _export(kind: str, jobs: Sequence[ExportJob], folder: ResultsFolder, config: Config) -> dict[str, _Record]:
    earlier = {job.patient: _reused(job, folder) for job in jobs}
    records = {patient: record for patient, record in earlier.items() if record}
    pending = [job for job in jobs if job.patient not in records]
    for job, outcome in run_each(export_patient, pending, config, _TITLES[kind]):
        if isinstance(outcome, Failure):
            records[job.patient] = _Record(digests={}, notes=(f"no {_TITLES[kind]}: {outcome.message}",))
        else:
            records[job.patient] = _publish(kind, job, outcome, folder)
        shutil.rmtree(job.scratch, ignore_errors=True)
    return records


def _reused(job: ExportJob, folder: ResultsFolder) -> _Record | None:
    if not job.record.done:
        return None
    record = _Record.model_validate_json((job.record.path / _RECORD_FILE).read_bytes())
    if any(folder.intact_digest(name) != digest for name, digest in record.digests.items()):
        return None
    for name in record.digests:
        folder.keep(name)
    return record


def _publish(kind: str, job: ExportJob, notes: tuple[str, ...], folder: ResultsFolder) -> _Record:
    digests = {}
    refusals = []
    for file in sorted(job.scratch.iterdir()):
        name = f"{kind}/{file.name}"
        try:
            folder.copy(name, file)
        except InputError as error:
            refusals.append(f"not exported: {error}")
        else:
            digests[name] = file_digest(file)
    record = _Record(digests=digests, notes=(*notes, *refusals))
    if not refusals:
        with job.record.writing() as stored:
            (stored / _RECORD_FILE).write_text(record.model_dump_json(), encoding="utf-8")
    return record


def _remove_all_but(current: Collection[str], kind: str, folder: ResultsFolder) -> None:
    """The folder itself would keep an export of `segment` after `run`, though it may show an earlier mask."""
    subfolder = folder.path / kind
    names = [f"{kind}/{file.name}" for file in subfolder.glob("*")]
    outdated = [name for name in names if name not in current and folder.intact_digest(name)]
    for name in outdated:
        with suppress(InputError):  # it is now an input
            folder.claim(name).unlink()
    if outdated and not any(subfolder.iterdir()):
        subfolder.rmdir()
