"""The trials' masks, from a stand-in bucket on loopback."""

import numpy as np
import pandas as pd
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.uid import SegmentationStorage

from tests.support.cli import vbiopsy as command
from tests.support.commons import Commons
from tests.support.dicom import header, item, slices
from tests.support.mri import array, blank, phantom, read
from vbiopsy.apps.data.trial_masks import write_tumor_mask
from vbiopsy.core.errors import InputError
from vbiopsy.inputs.cohort import read_cohort
from vbiopsy.mri.masks import read_mask

UCSF = "UCSF BIRP PRIVATE CREATOR 011710xx"
IMAGES, MASK = phantom(blank((20, 20, 8), (2.0, 2.0, 3.0)))
TUMOR = array(MASK) > 0
TUMOR_ML = TUMOR.sum() * 12 / 1000
ELSEWHERE = np.zeros_like(TUMOR)
ELSEWHERE[1:4, 14:18, 2:6] = True


def private(dataset, **elements):
    block = dataset.private_block(0x0117, UCSF, create=True)
    for element, value in elements.items():
        is_sequence = isinstance(value, list) and isinstance(value[0], pydicom.Dataset)
        block.add_new(int(element[1:], 16), "SQ" if is_sequence else "DS", value)
    return dataset


def seg(voxels, number, name, ml=TUMOR_ML, box=True):
    sources = slices(IMAGES[0])
    plane = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=sources[0].ImageOrientationPatient)],
        PixelMeasuresSequence=[item(PixelSpacing=[2, 2], SliceThickness=3)],
    )
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=source.ImagePositionPatient)],
            SegmentIdentificationSequence=[item(ReferencedSegmentNumber=1)],
        )
        for source in sources
    ]
    dataset = header(
        SegmentationStorage,
        Modality="SEG",
        SeriesNumber=number,
        SeriesDescription=name,
        SegmentationType="FRACTIONAL",
        MaximumFractionalValue=255,
        SegmentSequence=[item(SegmentNumber=1, SegmentLabel="Breast")],
        SharedFunctionalGroupsSequence=[plane],
        PerFrameFunctionalGroupsSequence=frames,
    )
    dataset.set_pixel_data(voxels.astype(np.uint8), "MONOCHROME2", 8)
    if ml:
        private(dataset, xB0=[private(item(), xB4=ml)])
    if box:
        private(
            dataset, x20=[private(item(), x42=[5, -3, 2, 1], x43=[10, 0, 0, 1], x44=[0, 8, 0, 1], x45=[0, 0, 7, 1])]
        )
    return [dataset]


def dynamic(number, name, **tags):
    return [
        dataset
        for index, image in enumerate(IMAGES)
        for dataset in slices(image, number, TemporalPositionIdentifier=index + 1, SeriesDescription=name, **tags)
    ]


def add_ispy1(commons, patient, *masks, **tags):
    ser = slices(IMAGES[0], 41000, SeriesDescription="Dynamic-3dfgre: SER")
    tissue = seg(255 * np.ones_like(TUMOR), 42101, "VOI Breast Tissue Segmentation")
    for series in dynamic(4, "Dynamic-3dfgre", ClinicalTrialSiteID="SITE B", **tags), ser, tissue, *masks:
        commons.add("ispy1", patient, series)


def pulled(commons, folder, name):
    """Each patient's mask as `train segmenter` reads it, and the statuses."""
    with commons.serving(folder):
        command("data", "pull", name, "--out", folder / "out")
    masks = {}
    for patient in read_cohort(folder / "out/cohort.csv").patients:
        source = patient.study
        masks[patient.name] = source.mask and read_mask(source.mask, read(dce=source.dce, series=source.series))
    return masks, pd.read_csv(folder / "out/status.csv", index_col="patient")["message"]


def test_only_a_threshold_mask_that_is_the_trials_tumor_is_listed(tmp_path):
    commons = Commons()
    everywhere = 255 * (TUMOR | ELSEWHERE), 42000, "PE Segmentation thresh=70"
    in_box = 42100, "VOI PE Segmentation thresh=70"
    add_ispy1(commons, "both", seg(*everywhere, box=False), seg(255 * TUMOR, *in_box))
    add_ispy1(commons, "boxed", seg(*everywhere))
    add_ispy1(commons, "no-box", seg(*everywhere, box=False))
    add_ispy1(commons, "too-large", seg(255 * (TUMOR | ELSEWHERE), *in_box))
    add_ispy1(commons, "misplaced", seg(255 * ELSEWHERE, *in_box, ml=None))
    add_ispy1(commons, "treated", seg(255 * TUMOR, *in_box), ClinicalTrialTimePointDescription="early-treatment")

    masks, messages = pulled(commons, tmp_path, "ispy1")

    assert [patient for patient, mask in masks.items() if mask] == ["both", "boxed"]
    np.testing.assert_array_equal(array(masks["both"]), TUMOR)
    np.testing.assert_array_equal(array(masks["boxed"]), TUMOR)
    assert "gives no box" in messages["no-box"]
    assert "but the trial measured" in messages["too-large"]
    assert "does not lie on the tumor" in messages["misplaced"]
    assert "not the visit before treatment" in messages["treated"]
    assert "treated" not in masks
    assert set(pd.read_csv(tmp_path / "out/cohort.csv")["site"]) == {"SITE B"}


def test_ispy2s_tumor_is_where_no_flag_is_set(tmp_path):
    commons = Commons()
    flags = np.where(TUMOR, 0, np.where(ELSEWHERE, 32, 49))
    flags[~TUMOR & (array(IMAGES[0]) > 400)] = 1
    name = "ISPY2: VOLSER: uni-lateral cropped: "
    for visit, voxels in ("T1", np.roll(flags, 6, axis=1)), ("T0", flags):
        phases = dynamic(51800, f"{name}original DCE", ImageType=["DERIVED", "SECONDARY"])
        for series in phases, seg(voxels, 51900, f"{name}Analysis Mask"):
            commons.add("ispy2", "ISPY2-1", series, date=f"2002-0{int(visit[1]) + 1}-01", study=f"ISPY2_MRI_{visit}")
    masks, _ = pulled(commons, tmp_path, "ispy2")
    np.testing.assert_array_equal(array(masks["ISPY2-1"]), TUMOR)


def test_the_box_and_the_volume_of_a_real_segmentation(shared, tmp_path):
    """The real file marks tissue. Its header is kept, and given what enhances: the true tumor, and more outside."""
    root = shared / "data/breast-dce-nact-pilot"
    study = read(dce=root / "dicom/UCSF-BR-06/dce")
    real = root / "dicom/UCSF-BR-06/seg/voi_tissue_seg.dcm"
    with pytest.raises(InputError, match=r"but the trial measured 40\.6 mL"):
        write_tumor_mask(real, study, tmp_path / "tumor.nii.gz", has_flags=False)

    truth = sitk.ReadImage(root / "nifti/UCSF-BR-06/ftv_mask.nii.gz")
    dataset = pydicom.dcmread(real)
    positions = (
        frame.PlanePositionSequence[0].ImagePositionPatient for frame in dataset.PerFrameFunctionalGroupsSequence
    )
    depths = [truth.TransformPhysicalPointToIndex(list(map(float, position)))[2] for position in positions]
    outside_the_box = np.ones((256, 256), bool)
    outside_the_box[72:196, 40:148] = False  # from the tags VOI start and end, which the code does not read
    dataset.PixelData = (255 * ((array(truth)[depths] > 0) | outside_the_box)).astype(np.uint8).tobytes()
    dataset.SeriesDescription = "PE Segmentation thresh=70"
    dataset.save_as(tmp_path / "seg.dcm")

    note = write_tumor_mask(tmp_path / "seg.dcm", study, tmp_path / "tumor.nii.gz", has_flags=False)

    assert note == "a mask of 40.6 mL, as the trial measured"
    assert array(read_mask(tmp_path / "tumor.nii.gz", study)).sum() == 41105
