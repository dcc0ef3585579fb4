"""Between a command and the explorer: the masks that were chosen there, and the record of masks that it reads."""

from collections.abc import Sequence
from pathlib import Path

from vbiopsy.apps.study.imaging.folder import ImagingFolder
from vbiopsy.apps.study.imaging.job import DIGEST_FILE, PREVIEW_FILE, ImagingJob
from vbiopsy.core.places import alias_of
from vbiopsy.inputs.cohort import Cohort
from vbiopsy.mri.preview import MaskPreview
from vbiopsy.mri.segment.settings import SegmentationSettings
from vbiopsy.runs.config import Config, recorded_settings
from vbiopsy.runs.folder import PRIVATE
from vbiopsy.runs.mask_records import MASKS_FILE, MaskRecord, MaskRecords, Origin, PatientMasks
from vbiopsy.runs.review import Review, chosen_path


def chosen_masks(cohort: Cohort, folder: Path, review: Review) -> dict[str, Path]:
    """A `mask` cell comes before a choice, so that a chosen mask can still be corrected by hand."""
    chosen = {}
    for patient in cohort.usable:
        decision = review.decisions.get(patient.name)
        if decision and decision.chosen and decision.mask and not patient.study.mask:
            chosen[patient.name] = chosen_path(folder.resolve(), patient.name, decision.mask)
    return chosen


def record_masks(
    first_jobs: Sequence[ImagingJob], jobs: Sequence[ImagingJob], folder: ImagingFolder, config: Config
) -> dict[str, MaskRecord]:
    """Write the record that the explorer reads, and return the masks in use. `first_jobs` ignore what was chosen."""
    patients = {}
    in_use = {}
    for first, job in zip(first_jobs, jobs, strict=True):
        mask = _record(job, folder)
        if mask:
            in_use[job.patient] = mask
        if job.chosen:
            patients[job.patient] = PatientMasks(first=_record(first, folder), chosen=mask)
        else:
            patients[job.patient] = PatientMasks(first=mask)
    segmentation = recorded_settings(config, ["segmentation"])["segmentation"]
    MaskRecords(
        cohort=alias_of(folder.cohort_table),
        mri=config.mri,
        segmentation=SegmentationSettings.model_validate(segmentation),
        accept_doubtful=folder.accept_doubtful,
        patients=patients,
    ).write(folder.path / MASKS_FILE)
    return in_use


def _record(job: ImagingJob, folder: ImagingFolder) -> MaskRecord | None:
    if not job.mask.done:
        return None
    cached = job.mask.path
    return MaskRecord(
        origin=_origin(job),
        digest=(cached / DIGEST_FILE).read_text(encoding="utf-8"),
        doubts=MaskPreview.read(cached / PREVIEW_FILE).doubts,
        cached=(PRIVATE / cached.relative_to(folder.private.resolve())).as_posix(),
    )


def _origin(job: ImagingJob) -> Origin:
    if job.chosen:
        return "chosen"
    if job.source.mask:
        return "own"
    return "guided" if job.source.box or job.source.side else "automatic"
