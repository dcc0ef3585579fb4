import numpy as np
import pytest
import SimpleITK as sitk

from tests.support.mri import array, assert_phases, assert_same_image, dice, phases_of, read
from vbiopsy.mri.masks import read_mask, write_mask


@pytest.fixture(scope="module")
def nact(shared):
    folder = shared / "data" / "breast-dce-nact-pilot"
    return folder / "dicom" / "UCSF-BR-06", folder / "nifti" / "UCSF-BR-06"


def test_the_nact_series_equals_its_nifti_also_renamed_and_shuffled(nact, tmp_path):
    dicom, nifti = nact
    files = sorted((dicom / "dce").iterdir())
    for file, number in zip(files, np.random.default_rng(0).permutation(len(files)), strict=True):
        (tmp_path / f"IM{number}").write_bytes(file.read_bytes())
    study, shuffled = read(dce=dicom), read(dce=tmp_path)
    assert_phases(shuffled, [sitk.ReadImage(nifti / f"{name}.nii.gz") for name in ("pre", "post1", "post2")])
    assert all(map(np.array_equal, study.voxels, shuffled.voxels))
    assert "by ContentTime" in study.notes[1]


def test_the_nact_segmentation_equals_its_nifti(nact, tmp_path):
    dicom, nifti = nact
    study = read(phases=(nifti / "pre.nii.gz", nifti / "post1.nii.gz"))
    write_mask(read_mask(dicom / "seg" / "voi_tissue_seg.dcm", study), study, tmp_path / "mask.nii.gz")
    assert_same_image(sitk.ReadImage(tmp_path / "mask.nii.gz"), sitk.ReadImage(nifti / "voi_tissue_mask.nii.gz"))


def test_the_duke_slab_equals_its_nifti_where_they_overlap(shared):
    folder = shared / "data" / "breast-dce-duke-153"
    for phase, name in zip(phases_of(read(dce=folder / "dicom_slab")), ("pre", "post1"), strict=True):
        expected = sitk.ReadImage(folder / "nifti" / f"{name}.nii.gz")
        found = array(sitk.Resample(phase, expected, interpolator=sitk.sitkNearestNeighbor, defaultPixelValue=-1))
        assert (found >= 0).sum() == 200 * 180 * 20
        np.testing.assert_array_equal(found[found >= 0], array(expected)[found >= 0])


def test_the_ibsi_contours_match_their_nifti_mask(shared):
    folder = shared / "data" / "ibsi" / "ibsi_1_ct_radiomics_phantom"
    study = read(phases=(folder / "dicom" / "image",) * 2)
    expected = sitk.ReadImage(folder / "nifti" / "mask" / "mask.nii.gz")
    expected = sitk.Resample(expected, study.pre, interpolator=sitk.sitkNearestNeighbor)
    assert dice(read_mask(folder / "dicom" / "mask", study), expected) > 0.999
