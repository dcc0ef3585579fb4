import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.sr.codedict import codes

from tests.support.dicom import enhanced, export, slices
from tests.support.mri import OBLIQUE, array, blank, dice, like, phantom, read, save_phases, tumor_on
from vbiopsy.core.errors import InputError
from vbiopsy.mri.dicom.seg import Algorithm, write_dicom_seg
from vbiopsy.mri.masks import read_mask, write_mask
from vbiopsy.mri.phases import open_study
from vbiopsy.mri.settings import MriSettings
from vbiopsy.mri.source import StudySource

NETWORK = Algorithm("AUTOMATIC", "a network", learned=True, digest="0123abcd")
SAGITTAL = np.array([[0, 0, -1], [1, 0, 0], [0, -1, 0]], float)
CORONAL = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]], float)


def series_of(images):
    return [slices(image, number) for number, image in enumerate(images, 5)]


def write(folder, tumor, algorithm=NETWORK, name="seg.dcm", **cells):
    study = read(**cells)
    write_mask(tumor, study, folder / "mask.nii.gz")
    header = open_study(StudySource(**cells), MriSettings())
    notes = write_dicom_seg(folder / "mask.nii.gz", header, algorithm, folder / name)
    return highdicom.seg.segread(folder / name), notes


def on_instances(seg, datasets):
    uids = [dataset.SOPInstanceUID for dataset in datasets]
    return seg.get_pixels_by_source_instance(uids, combine_segments=True, assert_missing_frames_are_empty=True)


def assert_our_reader_agrees(folder, **cells):
    study = read(**cells)
    ours, written = (array(read_mask(folder / name, study)) for name in ("seg.dcm", "mask.nii.gz"))
    np.testing.assert_array_equal(ours, written)


@pytest.mark.parametrize("rotation", [np.eye(3), SAGITTAL, CORONAL, OBLIQUE, np.diag([1.0, 1, -1]), -OBLIQUE])
def test_each_frame_lies_on_the_slice_that_it_refers_to(rotation, tmp_path):
    images, tumor = phantom(blank((45, 39, 14), (1.2, 1.4, 2.5), rotation), phases=2)
    pre, post = series_of(images)
    seg, notes = write(tmp_path, tumor, dce=export(tmp_path / "dce", pre, post))

    assert notes == ()
    np.testing.assert_array_equal(on_instances(seg, post), array(tumor))
    positions = {each.SOPInstanceUID: each.ImagePositionPatient for each in post}
    for frame in seg.PerFrameFunctionalGroupsSequence:
        [image] = frame.DerivationImageSequence[0].SourceImageSequence
        assert frame.PlanePositionSequence[0].ImagePositionPatient == positions[image.ReferencedSOPInstanceUID]
    [series] = seg.ReferencedSeriesSequence
    assert series.SeriesInstanceUID == post[0].SeriesInstanceUID
    assert {item.ReferencedSOPInstanceUID for item in series.ReferencedInstanceSequence} == set(positions)
    for keyword in "PatientName", "PatientID", "StudyInstanceUID", "FrameOfReferenceUID":
        assert seg[keyword] == post[0][keyword]
    assert_our_reader_agrees(tmp_path, dce=tmp_path / "dce")


@pytest.mark.parametrize("kept", [[7], [5, 8]])
def test_one_slice_and_slices_with_a_gap_read_back(kept, tmp_path):
    images, tumor = phantom(phases=2)
    voxels = np.zeros_like(array(tumor))
    voxels[kept] = array(tumor)[7]
    series = series_of(images)
    seg, _ = write(tmp_path, like(tumor, voxels), dce=export(tmp_path / "dce", *series))
    np.testing.assert_array_equal(on_instances(seg, series[1]), voxels)
    assert_our_reader_agrees(tmp_path, dce=tmp_path / "dce")


def test_it_refers_to_the_phase_that_is_post_within_one_series(tmp_path):
    images, tumor = phantom(phases=3)
    phases = [slices(image, TemporalPositionIdentifier=time) for time, image in enumerate(images, 1)]
    seg, _ = write(tmp_path, tumor, dce=export(tmp_path / "dce", *phases), times="30 120")
    assert {item.ReferencedSOPInstanceUID for item in seg.SourceImageSequence} == {
        each.SOPInstanceUID for each in phases[2]
    }
    np.testing.assert_array_equal(on_instances(seg, phases[2]), array(tumor))


def test_in_an_enhanced_file_it_refers_to_the_frames_of_post(tmp_path):
    images, tumor = phantom(phases=3)
    phases = [slices(image, TemporalPositionIdentifier=time) for time, image in enumerate(images, 1)]
    frames = [frame for same_place in zip(*phases, strict=True) for frame in same_place]
    source = enhanced(frames, ["MAGNITUDE"] * len(frames))
    seg, _ = write(tmp_path, tumor, dce=export(tmp_path / "dce", [source]))

    numbers = list(range(2, len(frames) + 1, 3))
    found = seg.get_pixels_by_source_frame(
        source.SOPInstanceUID, numbers, combine_segments=True, assert_missing_frames_are_empty=True
    )
    np.testing.assert_array_equal(found, array(tumor))
    [file] = seg.ReferencedSeriesSequence[0].ReferencedInstanceSequence
    assert (file.ReferencedSOPClassUID, file.ReferencedSOPInstanceUID) == (source.SOPClassUID, source.SOPInstanceUID)
    assert_our_reader_agrees(tmp_path, dce=tmp_path / "dce")


def test_a_post_on_another_grid_gets_the_mask_resampled_and_a_note(tmp_path):
    images, tumor = phantom(phases=2)
    other = phantom(blank((56, 52, 18), (1.0, 1.0, 2.0)), phases=2)[0][1]
    post = slices(other, 6)
    phases = (save_phases(images, tmp_path)[0], export(tmp_path / "post", post))
    seg, notes = write(tmp_path, tumor, phases=phases)
    assert dice(sitk.GetImageFromArray(on_instances(seg, post)), tumor_on(other)) > 0.85
    assert notes == ("the DICOM-SEG holds the mask resampled onto the slices of post1",)


def test_a_repeat_gives_the_same_bytes_and_another_mask_other_uids(tmp_path):
    images, tumor = phantom(phases=2)
    dce = export(tmp_path / "dce", *series_of(images))
    first, _ = write(tmp_path, tumor, dce=dce)
    write(tmp_path, tumor, name="again.dcm", dce=dce)
    assert (tmp_path / "again.dcm").read_bytes() == (tmp_path / "seg.dcm").read_bytes()
    dates = {str(element.value)[:8] for element in first.iterall() if element.VR in ("DA", "DT")}
    assert dates == {"20210314", "19560704"}

    grown, _ = write(tmp_path, sitk.BinaryDilate(tumor), name="grown.dcm", dce=dce)
    assert len({first.SOPInstanceUID, first.SeriesInstanceUID, grown.SOPInstanceUID, grown.SeriesInstanceUID}) == 4


def test_the_segment_says_who_made_it_in_standard_codes(tmp_path):
    images, tumor = phantom(phases=2)
    dce = export(tmp_path / "dce", *series_of(images))
    algorithms = NETWORK, Algorithm("SEMIAUTOMATIC", "a threshold", learned=False, digest="1"), None
    found, rule, own = (write(tmp_path, tumor, each, dce=dce)[0].get_segment_description(1) for each in algorithms)

    assert (found.SegmentAlgorithmType, found.SegmentAlgorithmName) == ("AUTOMATIC", "a network")
    assert found.algorithm_identification.family == codes.cid7162.ArtificialIntelligence
    assert rule.SegmentAlgorithmType == "SEMIAUTOMATIC"
    assert rule.algorithm_identification.family == codes.cid7162.NeighborhoodAnalysis
    assert own.SegmentAlgorithmType == "MANUAL"
    assert "SegmentAlgorithmName" not in own
    assert own.segmented_property_category == codes.SCT.MorphologicallyAbnormalStructure
    assert own.segmented_property_type == codes.SCT.Neoplasm
    assert own.anatomic_regions == [codes.SCT.Breast]


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_untidy_headers_are_passed_on_as_they_are(tmp_path):
    images, tumor = phantom(phases=2)
    series = series_of(images)
    for dataset in series[1]:
        dataset.update({"SpecificCharacterSet": "ISO_IR 100", "PatientName": "Müller^Zoë", "PatientSex": "U"})
        dataset.PatientBirthDate = "00000000"
        for keyword in "StudyDate", "StudyTime", "StudyID", "AccessionNumber", "PatientID", "SliceThickness":
            del dataset[keyword]
    series[1][3].ImageOrientationPatient = [1, 0.000001, 0, 0, 1, 0]
    seg, _ = write(tmp_path, tumor, dce=export(tmp_path / "dce", *series))
    assert (seg.PatientName, seg.PatientSex, seg.PatientBirthDate) == ("Müller^Zoë", "U", "00000000")
    assert (seg.PatientID, seg.ContentDate) == ("", "19000101")
    np.testing.assert_array_equal(on_instances(seg, series[1]), array(tumor))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda dataset: dataset.pop("FrameOfReferenceUID"), "have no FrameOfReferenceUID"),
        (lambda dataset: dataset.update({"SeriesInstanceUID": ""}), "have no SeriesInstanceUID"),
        (lambda dataset: dataset.update({"SOPInstanceUID": "1.2.3"}), "the same SOPInstanceUID"),
        (
            lambda dataset: dataset.update({"FrameOfReferenceUID": pydicom.uid.generate_uid()}),
            "differ in their FrameOfReferenceUID",
        ),
    ],
)
def test_headers_that_cannot_be_referred_to_are_refused(spoil, message, tmp_path):
    images, tumor = phantom(phases=2)
    series = series_of(images)
    for dataset in series[1]:
        spoil(dataset)
    with pytest.raises(InputError, match=message):
        write(tmp_path, tumor, dce=export(tmp_path / "dce", *series))
    assert not (tmp_path / "seg.dcm").exists()


@pytest.mark.parametrize(
    ("study", "dce", "mask"),
    [
        ("breast-dce-nact-pilot", "dicom/UCSF-BR-06/dce", "nifti/UCSF-BR-06/ftv_mask.nii.gz"),
        ("breast-dce-duke-153", "dicom_slab", "nifti/tumour_box.nii.gz"),
    ],
)
def test_real_studies_read_back(study, dce, mask, shared, tmp_path):
    dce, mask = (shared / "data" / study / name for name in (dce, mask))
    seg, _ = write(tmp_path, sitk.ReadImage(mask), dce=dce)
    assert_our_reader_agrees(tmp_path, dce=dce)

    files = {pydicom.dcmread(file, stop_before_pixels=True).SOPInstanceUID: file for file in dce.rglob("*.dcm")}
    given, post = sitk.ReadImage(mask), sitk.ReadImage(mask.with_name("post1.nii.gz"))
    marked = 0
    for item in seg.SourceImageSequence:
        file = files[item.ReferencedSOPInstanceUID]
        image = sitk.ReadImage(file)
        [expected], [values] = (
            array(sitk.Resample(each, image, interpolator=sitk.sitkNearestNeighbor)) for each in (given, post)
        )
        [found] = on_instances(seg, [pydicom.dcmread(file, stop_before_pixels=True)])
        np.testing.assert_array_equal(found, expected)
        np.testing.assert_array_equal(array(image)[0][found > 0], values[found > 0])
        marked += found.sum()
    assert marked == np.count_nonzero(array(given))
