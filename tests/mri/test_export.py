import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk

from tests.support.mri import OBLIQUE, array, assert_same_image, blank, like, phantom, read, save_phases
from vbiopsy.mri.export import write_phases
from vbiopsy.mri.masks import write_mask


@pytest.mark.parametrize(("orientation", "dtype"), [("LPS", np.uint16), ("PIR", np.int64), ("RAS", np.float32)])
def test_the_phases_come_out_as_they_went_in_and_the_subtraction_keeps_its_sign(orientation, dtype, tmp_path):
    images, _ = phantom(blank(rotation=OBLIQUE))
    voxels = [array(image) for image in images]
    voxels[2][0, 0, 0] = 0
    images = [sitk.DICOMOrient(like(images[0], each.astype(dtype)), orientation) for each in voxels]
    write_phases(read(phases=save_phases(images, tmp_path, ".nrrd"), times="30 120"), tmp_path, "p_")

    subtraction = like(images[0], np.subtract(array(images[2]), array(images[0]), dtype=float))
    assert array(subtraction).min() < 0
    for name, image in zip(("pre", "post1", "post2", "sub"), (*images, subtraction), strict=True):
        assert_same_image(sitk.ReadImage(tmp_path / f"p_{name}.nii.gz"), image)


def test_the_phases_have_both_forms_of_the_mask_and_no_text_of_their_source(tmp_path):
    images, tumor = phantom(phases=2)
    paths = save_phases(images, tmp_path)
    for path in paths:
        image = nib.load(path)
        image = nib.Nifti1Image(np.asarray(image.dataobj), image.affine, image.header)
        image.set_qform(image.affine + np.diag([3.0], 3), code="scanner", update_affine=False)
        image.header["descrip"] = b"Zebulon"
        nib.save(image, path)
    study = read(phases=paths)
    write_mask(tumor, study, tmp_path / "mask.nii.gz")
    write_phases(study, tmp_path, "p_")

    mask = nib.load(tmp_path / "mask.nii.gz")
    assert not np.allclose(mask.get_qform(), mask.get_sform())
    for name in "pre", "post1", "sub":
        phase = nib.load(tmp_path / f"p_{name}.nii.gz")
        np.testing.assert_array_equal(phase.get_qform(), mask.get_qform())
        np.testing.assert_array_equal(phase.get_sform(), mask.get_sform())
        assert b"Zebulon" not in phase.header.binaryblock
