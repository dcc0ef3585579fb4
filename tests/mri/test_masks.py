import numpy as np
import pytest
import SimpleITK as sitk

from tests.support.mri import OBLIQUE, array, assert_same_image, blank, dice, like, phantom, save, tumor_on
from vbiopsy.core.errors import InputError
from vbiopsy.mri.masks import read_box, read_mask, write_mask
from vbiopsy.mri.study import Study

IMAGES, TUMOR = phantom(blank(rotation=OBLIQUE))
STUDY = Study.from_images(IMAGES)


@pytest.fixture
def load(tmp_path):
    return lambda mask, label=None, name="mask.nii.gz": read_mask(save(mask, tmp_path / name), STUDY, label)


def moved(image, by_mm):
    copy = sitk.Image(image)
    copy.SetOrigin(np.add(image.GetOrigin(), by_mm).tolist())
    return copy


@pytest.mark.parametrize(
    "stored",
    [moved(TUMOR, 1e-3), sitk.DICOMOrient(TUMOR, "SAR"), TUMOR[15:38, 8:30, 2:12], sitk.ConstantPad(TUMOR, [9] * 3)],
    ids=["rounding", "orientation", "cropped", "padded"],
)
def test_a_mask_is_aligned_in_physical_space(load, stored):
    assert_same_image(load(stored), TUMOR)


def test_a_mask_on_an_unrelated_grid_is_aligned(load):
    assert dice(load(tumor_on(blank((70, 70, 70), (0.5, 0.5, 0.5)))), TUMOR) > 0.97


def test_a_mask_outside_the_image_is_refused_with_both_extents(load):
    with pytest.raises(
        InputError, match=r"the mask lies outside the image \(mask x 19\d\.\.21\d, .* image x -3\d\.\.3\d"
    ):
        load(moved(TUMOR, (200, 0, 0)))


def test_a_mask_half_outside_is_refused_but_such_a_box_is_not(load, tmp_path):
    half_out = moved(TUMOR, OBLIQUE[:, 0] * 24)
    with pytest.raises(InputError, match=r"\d\d% of the mask lies outside"):
        load(half_out)
    assert 0 < array(read_box(tmp_path / "mask.nii.gz", STUDY)).sum() < array(TUMOR).sum()


@pytest.mark.parametrize(
    ("background", "tumor", "kind"),
    [
        (0, 255, np.uint8),
        (0, 1, np.float64),
        (0, 0.37, np.float32),
        (1, 2, np.int16),
        (-1024, 1, np.int16),
        (np.nan, 1, np.float32),
    ],
)
def test_two_values_are_binary(load, background, tumor, kind):
    assert_same_image(load(like(TUMOR, np.where(array(TUMOR), tumor, background).astype(kind))), TUMOR)


def test_floats_off_by_rounding_are_binary(load):
    noise = np.random.default_rng(0).normal(0, 1e-6, array(TUMOR).shape)
    assert_same_image(load(like(TUMOR, array(TUMOR) + noise)), TUMOR)


def test_several_labels_need_a_choice(load):
    labels = array(TUMOR) * 2
    labels[:2, :3, :4] = 7
    with pytest.raises(InputError, match=r"several labels \(2, 7\).*`label` column"):
        load(like(TUMOR, labels))
    with pytest.raises(InputError, match="`label` is '3', but the mask's labels are 2, 7"):
        load(like(TUMOR, labels), "3")
    assert_same_image(load(like(TUMOR, labels), "2"), TUMOR)
    np.testing.assert_array_equal(array(load(like(TUMOR, labels), "2 + 7")), labels > 0)


def test_a_probability_map_is_refused(load):
    with pytest.raises(InputError, match="probability map"):
        load(sitk.SmoothingRecursiveGaussian(sitk.Cast(TUMOR, sitk.sitkFloat32), 2.0))


def test_an_empty_mask_is_refused(load):
    with pytest.raises(InputError, match=r"mask \(.*\): the mask is empty"):
        load(TUMOR * 0)


def test_a_box_that_fills_its_own_small_grid_is_kept(load):
    assert array(load(TUMOR[10:14, 10:15, 3:6] * 0 + 1)).sum() == 4 * 5 * 3


@pytest.mark.parametrize(
    "volumes",
    [[TUMOR], [TUMOR] * 2, [TUMOR * 0, TUMOR * 0, TUMOR], [1 - TUMOR, TUMOR, 1 - TUMOR]],
    ids=["length 1", "copies", "drawn on one phase", "drawn on each phase"],
)
def test_a_4d_mask_gives_what_was_drawn_on_post(load, volumes):
    assert_same_image(load(sitk.JoinSeries(volumes)), TUMOR)


@pytest.mark.parametrize(("count", "name"), [(2, "mask.nii.gz"), (3, "layers.seg.nrrd")])
def test_a_4d_mask_whose_volumes_are_not_phases_is_refused(load, count, name):
    with pytest.raises(InputError, match="volumes that differ"):
        load(sitk.JoinSeries([1 - TUMOR, TUMOR, TUMOR][:count]), name=name)


@pytest.mark.parametrize("orientation", ["LPS", "LPI", "ASR"])
def test_a_mask_is_written_on_the_grid_of_the_users_image(tmp_path, orientation):
    study = Study.from_images([sitk.DICOMOrient(image, orientation) for image in IMAGES])
    write_mask(TUMOR, study, tmp_path / "mask.nii.gz")
    assert_same_image(sitk.ReadImage(tmp_path / "mask.nii.gz"), sitk.DICOMOrient(TUMOR, orientation))
