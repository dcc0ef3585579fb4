"""Simulated DICOM studies. Every identifying field holds one of the SECRETS."""

import hashlib

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import EnhancedMRImageStorage, ExplicitVRLittleEndian, MRImageStorage, generate_uid

from tests.support.mri import array

UID_ROOT = "1.2.826.0.1.3680043.8.498."
SECRETS = ("Zebulon", "MRN48151623", "19560704", "20210314", "Quagmire", UID_ROOT)
STUDY_UID = f"{UID_ROOT}1"


def item(**values):
    dataset = Dataset()
    dataset.update(values)
    return dataset


def header(sop_class, **values):
    dataset = item(
        SOPClassUID=sop_class,
        SOPInstanceUID=generate_uid(UID_ROOT),
        StudyInstanceUID=STUDY_UID,
        FrameOfReferenceUID=f"{UID_ROOT}2",
        PatientName="Zebulon^Ada",
        PatientID="MRN48151623",
        PatientBirthDate="19560704",
        PatientSex="F",
        StudyDate="20210314",
        StudyTime="090000",
        StudyID="1",
        AccessionNumber="MRN48151623",
        InstitutionName="Quagmire",
    )
    dataset.update(values)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    return dataset


def slices(image, number=5, name="dyn", first_instance=1, **tags):
    """One volume as single-frame datasets; `tags` override the defaults."""
    direction = np.reshape(image.GetDirection(), (3, 3))
    datasets = []
    for depth, pixels in enumerate(array(image)):
        dataset = header(
            MRImageStorage,
            Modality="MR",
            SeriesInstanceUID=f"{UID_ROOT}3.{number}",
            SeriesNumber=number,
            SeriesDescription=f"{name} Zebulon",
            ImageType=["ORIGINAL", "PRIMARY", "M", "ND"],
            InstanceNumber=first_instance + depth,
            RepetitionTime=4.5,
            EchoTime=1.7,
            FlipAngle=10,
            ScanOptions="FS",
            ImagePositionPatient=np.round(image.TransformIndexToPhysicalPoint((0, 0, depth)), 4).tolist(),
            ImageOrientationPatient=direction.T[:2].ravel().round(6).tolist(),
            PixelSpacing=list(image.GetSpacing()[1::-1]),
            SliceThickness=image.GetSpacing()[2],
        )
        dataset.set_pixel_data(pixels.astype(np.uint16), "MONOCHROME2", 16, generate_instance_uid=False)
        dataset.update(tags)
        datasets.append(dataset)
    return datasets


def enhanced(frames, components):
    """Single-frame datasets, each with a TemporalPositionIdentifier, as one enhanced multi-frame dataset."""
    first = frames[0]
    dataset = header(
        EnhancedMRImageStorage,
        Modality="MR",
        SeriesInstanceUID=first.SeriesInstanceUID,
        SeriesNumber=first.SeriesNumber,
        ImageType=["ORIGINAL", "PRIMARY", "DYNAMIC", "MIXED"],
        InstanceNumber=1,
    )
    dataset.SharedFunctionalGroupsSequence = [
        item(
            PixelMeasuresSequence=[item(PixelSpacing=first.PixelSpacing)],
            PlaneOrientationSequence=[item(ImageOrientationPatient=first.ImageOrientationPatient)],
        )
    ]
    dataset.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=frame.ImagePositionPatient)],
            FrameContentSequence=[item(TemporalPositionIndex=int(frame.TemporalPositionIdentifier))],
            PixelValueTransformationSequence=[item(RescaleSlope=frame.get("RescaleSlope", 1), RescaleIntercept=0)],
            MRImageFrameTypeSequence=[
                item(FrameType=["ORIGINAL", "PRIMARY", "DYNAMIC", "NONE"], ComplexImageComponent=component)
            ],
        )
        for frame, component in zip(frames, components, strict=True)
    ]
    dataset.set_pixel_data(np.stack([frame.pixel_array for frame in frames]), "MONOCHROME2", 16)
    return dataset


def export(folder, *series):
    """Write datasets under their UIDs, with no ending, which shuffles them."""
    folder.mkdir(parents=True, exist_ok=True)
    for position, dataset in enumerate(dataset for datasets in series for dataset in datasets):
        name = hashlib.sha256(str(position).encode()).hexdigest()[:6] + dataset.SOPInstanceUID
        pydicom.dcmwrite(folder / name, dataset, enforce_file_format=True)
    return folder


def structure_set(structures):
    """An RTSTRUCT from {name: [contour points in mm, ...]}."""
    dataset = header(pydicom.uid.RTStructureSetStorage, Modality="RTSTRUCT")
    dataset.StructureSetROISequence = [item(ROINumber=n, ROIName=name) for n, name in enumerate(structures, 1)]
    dataset.ROIContourSequence = [
        item(
            ReferencedROINumber=number,
            ContourSequence=[
                item(ContourGeometricType="CLOSED_PLANAR", ContourData=np.round(points, 3).ravel().tolist())
                for points in contours
            ],
        )
        for number, contours in enumerate(structures.values(), 1)
    ]
    return dataset


def segmentation(sources, labels, names, kind="BINARY"):
    """A DICOM-SEG, written by highdicom, of an array of labels 1, 2, ... on the slices `sources`."""
    import highdicom
    from pydicom.sr.coding import Code

    tissue = Code("85756007", "SCT", "Tissue")
    segments = [highdicom.seg.SegmentDescription(n, name, tissue, tissue, "MANUAL") for n, name in enumerate(names, 1)]
    uids = generate_uid(UID_ROOT), 300, generate_uid(UID_ROOT), 1
    return highdicom.seg.Segmentation(sources, labels, kind, segments, *uids, "none", "none", "1", "1")
