"""What a DICOM-SEG takes from the images that it refers to. Nothing else reads their identifiers to pass them on."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydicom import Dataset

from vbiopsy.core.errors import InputError
from vbiopsy.mri.dicom.dataset import discreetly, read_dataset
from vbiopsy.mri.dicom.frames import Frame

MAY_BE_EMPTY = (
    "PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID",
    "AccessionNumber", "ReferringPhysicianName",
)  # fmt: skip
"""A SEG must have these, but DICOM lets them be empty."""
_OPTIONAL = (
    "SpecificCharacterSet", "IssuerOfPatientID", "PatientIdentityRemoved", "DeidentificationMethod",
    "DeidentificationMethodCodeSequence", "LossyImageCompression", "LossyImageCompressionRatio",
    "LossyImageCompressionMethod",
)  # fmt: skip
_SHARED_UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")
_REMEDY = "export the series again with its UIDs kept, or replaced consistently"


@dataclass(frozen=True)
class Reference:
    """One slice: a file, or a frame of an enhanced file."""

    sop_class: str
    instance: str
    frame_number: int | None

    def item(self) -> Dataset:
        item = Dataset()
        item.ReferencedSOPClassUID = self.sop_class
        item.ReferencedSOPInstanceUID = self.instance
        if self.frame_number:
            item.ReferencedFrameNumber = self.frame_number
        return item


@dataclass(frozen=True)
class SourceSeries:
    slices: tuple[Reference, ...]
    uids: dict[str, str]
    """Of the study, the series and the frame of reference, by keyword."""
    copied: Dataset
    """The patient's and the study's attributes, as they are."""


def read_source_series(frames: Sequence[Frame]) -> SourceSeries:
    with discreetly("the headers of its images are damaged; export the series again"):
        headers = {path: read_dataset(path, pixels=False) for path in dict.fromkeys(frame.path for frame in frames)}
        _require_uids(list(headers.values()))
        first = headers[frames[0].path]
        copied = Dataset()
        for keyword in (*MAY_BE_EMPTY, *_OPTIONAL):
            if keyword in first:
                copied.add(first[keyword])
        slices = tuple(_reference(headers[frame.path], frame) for frame in frames)
        return SourceSeries(slices, {keyword: str(first.get(keyword)) for keyword in _SHARED_UIDS}, copied)


def _reference(header: Dataset, frame: Frame) -> Reference:
    frame_number = frame.index + 1 if "PerFrameFunctionalGroupsSequence" in header else None
    return Reference(str(header.SOPClassUID), str(header.SOPInstanceUID), frame_number)


def _require_uids(headers: Sequence[Dataset]) -> None:
    needed = ("SOPClassUID", "SOPInstanceUID", *_SHARED_UIDS)
    if missing := [keyword for keyword in needed if not all(header.get(keyword) for header in headers)]:
        raise InputError(f"its images have no {' and no '.join(missing)} to refer to", _REMEDY)
    if varying := [keyword for keyword in _SHARED_UIDS if len({header.get(keyword) for header in headers}) > 1]:
        raise InputError(f"the slices of one phase differ in their {' and '.join(varying)}", _REMEDY)
    if len({header.SOPInstanceUID for header in headers}) < len(headers):
        raise InputError("several of its images have the same SOPInstanceUID", _REMEDY)
