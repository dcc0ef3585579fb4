"""What a worker writes for other programs: one patient's phases as NIfTI, or their mask as DICOM-SEG."""

from dataclasses import dataclass
from pathlib import Path

from vbiopsy.mri.dicom.seg import Algorithm, write_dicom_seg
from vbiopsy.mri.export import write_phases
from vbiopsy.mri.phases import open_study
from vbiopsy.mri.read import read_study
from vbiopsy.mri.settings import MriSettings
from vbiopsy.mri.source import StudySource
from vbiopsy.runs.resume import Entry


@dataclass(frozen=True)
class ExportJob:
    patient: str
    stem: str
    source: StudySource
    settings: MriSettings
    record: Entry
    """Holds the digests of the files, and not the files: they are large, or hold identifiers."""
    scratch: Path
    """Where the worker leaves the files."""
    mask: Path | None = None
    """With a mask, the job is the DICOM-SEG. Without one, it is the phases."""
    algorithm: Algorithm | None = None


def export_patient(job: ExportJob) -> tuple[str, ...]:
    """Returns notes."""
    if job.mask:
        header = open_study(job.source, job.settings)
        return write_dicom_seg(job.mask, header, job.algorithm, job.scratch / f"{job.stem}.dcm")
    write_phases(read_study(job.source, job.settings), job.scratch, f"{job.stem}_")
    return ()
