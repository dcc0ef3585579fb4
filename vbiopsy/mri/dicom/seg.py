"""Writing a mask as a DICOM-SEG. It is the one output that holds the identifiers of its source."""

import hashlib
import io
import re
import uuid
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Literal

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset
from pydicom.uid import UID, MRImageStorage
from pydicom.valuerep import format_number_as_ds

from vbiopsy.core.errors import InputError, import_extra
from vbiopsy.core.files import atomic_file
from vbiopsy.mri.dicom.dataset import discreetly
from vbiopsy.mri.dicom.references import MAY_BE_EMPTY, SourceSeries, read_source_series
from vbiopsy.mri.nifti import open_nifti
from vbiopsy.mri.phases import StudyHeader, phase_name
from vbiopsy.mri.stack import Stack

SERIES_NUMBER = 9900
_UNNAMED = "2.25.0"


@dataclass(frozen=True)
class Algorithm:
    """The segmenter that made a mask."""

    type: Literal["AUTOMATIC", "SEMIAUTOMATIC"]
    name: str
    learned: bool
    digest: str


def import_highdicom() -> ModuleType:
    return import_extra("highdicom", "dicom-seg")


def write_dicom_seg(mask: Path, header: StudyHeader, algorithm: Algorithm | None, path: Path) -> tuple[str, ...]:
    """Write a file from `write_mask` on the slices of `post`, and return notes. The user's mask has no `algorithm`."""
    post = header.post
    name = phase_name(header.post_index)
    if not post.frames:
        raise InputError(
            f"{name} is not DICOM, or joins the slices of two breasts, so there is no series to refer to",
            "give the DICOM folder instead, and in `series` those of one breast",
        )
    source = read_source_series(post.frames)
    [tumor] = open_nifti(mask).read()
    tumor = post.grid.resample(header.file_grid.image(tumor), sitk.sitkNearestNeighbor)
    if not tumor.any():
        raise InputError(f"the mask marks no voxel of {name}", "check that all phases cover the tumor")
    highdicom = import_highdicom()
    with discreetly("highdicom cannot make one from these headers; export the series again"):
        seg = _segmentation(highdicom, tumor, post, source, algorithm)
        _refer_to(source, seg)
        _make_repeatable(seg)
        content = _encoded(seg)
    with atomic_file(path) as temporary:
        temporary.write_bytes(content)
    if header.file_grid.upright.matches(post.grid.upright):
        return ()
    return (f"the DICOM-SEG holds the mask resampled onto the slices of {name}",)


def _segmentation(
    highdicom: ModuleType, tumor: np.ndarray, post: Stack, source: SourceSeries, algorithm: Algorithm | None
) -> Dataset:
    return highdicom.seg.Segmentation(
        source_images=[_stand_in(post, depth, source) for depth in range(len(tumor))],
        pixel_array=tumor,
        segmentation_type="BINARY",
        segment_descriptions=[_segment(highdicom, algorithm)],
        series_instance_uid=_UNNAMED,
        series_number=SERIES_NUMBER,
        sop_instance_uid=_UNNAMED,
        instance_number=1,
        manufacturer="vbiopsy",
        manufacturer_model_name="vbiopsy",
        software_versions=version("vbiopsy"),
        device_serial_number="none",
        content_label="TUMOR",
        series_description="Tumor mask, for research only",
    )


def _segment(highdicom: ModuleType, algorithm: Algorithm | None) -> Dataset:
    from pydicom.sr.codedict import codes  # slow to load

    tumor = (1, "Tumor", codes.SCT.MorphologicallyAbnormalStructure, codes.SCT.Neoplasm)
    breast = [codes.SCT.Breast]
    if algorithm is None:
        segment = highdicom.seg.SegmentDescription(*tumor, "MANUAL", anatomic_regions=breast)
        segment.SegmentDescription = "The user's own mask. vbiopsy aligned it, and does not know how it was made."
        return segment
    identification = highdicom.AlgorithmIdentificationSequence(
        name=algorithm.name,
        family=codes.DCM.ArtificialIntelligence if algorithm.learned else codes.DCM.NeighborhoodAnalysis,
        version=version("vbiopsy"),
        parameters={"digest": algorithm.digest},
    )
    return highdicom.seg.SegmentDescription(*tumor, algorithm.type, identification, anatomic_regions=breast)


def _stand_in(post: Stack, depth: int, source: SourceSeries) -> Dataset:
    """A plain image in the place of one slice, whose UID ends in its depth.

    highdicom refuses much that scanners and de-identifiers write: cosines that differ in the last digit, several phases
    in one enhanced file, a missing birth date or an unknown code for the sex.
    """
    plane = post.frames[0].plane
    assert plane is not None
    image = Dataset()
    for keyword in (*MAY_BE_EMPTY, *source.uids):
        setattr(image, keyword, source.uids.get(keyword))
    image.Modality = "MR"
    image.SOPClassUID = MRImageStorage
    image.SOPInstanceUID = f"{_UNNAMED}.{depth}"
    image.Rows, image.Columns = plane.shape
    image.PixelSpacing = list(map(format_number_as_ds, plane.spacing))
    image.ImageOrientationPatient = list(map(format_number_as_ds, plane.cosines))
    image.ImagePositionPatient = list(map(format_number_as_ds, post.frames[depth].position))
    image.SliceThickness = image.SpacingBetweenSlices = format_number_as_ds(round(float(post.grid.spacing[0]), 6))
    return image


def _refer_to(source: SourceSeries, seg: Dataset) -> None:
    """Put the real images, patient and study where the stand-ins were."""
    for frame in seg.PerFrameFunctionalGroupsSequence:
        [image] = frame.DerivationImageSequence[0].SourceImageSequence
        depth = int(image.ReferencedSOPInstanceUID.rpartition(".")[2])
        image.update(source.slices[depth].item())
    files = dict.fromkeys(replace(each, frame_number=None) for each in source.slices)
    seg.SourceImageSequence = [file.item() for file in files]
    seg.ReferencedSeriesSequence[0].ReferencedInstanceSequence = [file.item() for file in files]
    seg.update(source.copied)


def _make_repeatable(seg: Dataset) -> None:
    """Take out the clock and the random UIDs. The new UIDs follow the content, so no two different files share one."""
    for keyword in "InstanceCreationDate", "InstanceCreationTime":
        seg.pop(keyword, None)
    for equipment in seg.ContributingEquipmentSequence:
        equipment.pop("ContributionDateTime", None)
    seg.ContentDate = seg.StudyDate if re.fullmatch(r"[12]\d{7}", str(seg.StudyDate)) else "19000101"
    seg.ContentTime = "000000"
    _set_uids(seg, "")
    _set_uids(seg, hashlib.sha256(_encoded(seg)).hexdigest())


def _set_uids(seg: Dataset, digest: str) -> None:
    def uid(role: str) -> UID:
        number = uuid.uuid5(uuid.NAMESPACE_OID, f"vbiopsy {role} {digest}").int
        return UID(f"2.25.{number}")

    seg.SeriesInstanceUID = uid("series")
    seg.SOPInstanceUID = seg.file_meta.MediaStorageSOPInstanceUID = uid("instance")
    for item in (*seg.DimensionOrganizationSequence, *seg.DimensionIndexSequence):
        item.DimensionOrganizationUID = uid("dimensions")


def _encoded(seg: Dataset) -> bytes:
    buffer = io.BytesIO()
    seg.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()
