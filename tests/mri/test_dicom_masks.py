import numpy as np
import pytest
import SimpleITK as sitk

from tests.support.dicom import SECRETS, export, segmentation, slices, structure_set
from tests.support.mri import OBLIQUE, array, assert_same_image, blank, dice, phantom, points_of, tumor_on
from vbiopsy.core.errors import InputError
from vbiopsy.mri.masks import read_mask
from vbiopsy.mri.study import Study

IMAGES, TUMOR = phantom(blank((45, 41, 14), (1.2, 1.4, 2.5), OBLIQUE))
STUDY = Study.from_images(IMAGES)


def square(low, high, depth):
    corners = (low, low), (high, low), (high, high + 2), (low, high + 2)
    return [TUMOR.TransformContinuousIndexToPhysicalPoint((x - 0.5, y - 0.5, depth)) for x, y in corners]


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_segments_are_chosen_by_number_or_name(tmp_path, kind):
    labels = array(TUMOR) * 2
    labels[[0, 13], :3, :4] = 1
    export(tmp_path, [segmentation(slices(IMAGES[0]), labels, ["Zebulon's clip", "Tumor A"], kind)])
    assert_same_image(read_mask(tmp_path, STUDY, "tumor a"), TUMOR)
    np.testing.assert_array_equal(array(read_mask(next(tmp_path.iterdir()), STUDY, "1")), labels == 1)
    with pytest.raises(InputError, match=r"several labels \(1 'clip', 2 'tumor'\)") as raised:
        read_mask(tmp_path, STUDY)
    assert not any(secret in str(raised.value) for secret in SECRETS)


def test_a_segmentation_of_another_series_is_aligned(tmp_path):
    other = sitk.DICOMOrient(tumor_on(blank((40, 40, 40), (0.8, 0.8, 0.8))), "PIR")
    export(tmp_path, [segmentation(slices(other), array(other), ["tumor"])])
    assert dice(read_mask(tmp_path, STUDY), TUMOR) > 0.93


def test_a_segmentation_cut_short_is_refused(tmp_path):
    path = next(export(tmp_path, [segmentation(slices(IMAGES[0]), array(TUMOR), ["tumor"])]).iterdir())
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="cut short"):
        read_mask(path, STUDY)


def test_contours_are_filled_with_their_holes_and_separate_parts(tmp_path):
    lesion = [square(10, 20, 4), square(13, 16, 4), square(10, 20, 5), square(25, 30, 5), square(25, 30, 11)]
    export(tmp_path, [structure_set({"body": [square(1, 38, 4)], "GTV+1": lesion, "marker": []})])
    expected = np.zeros_like(array(TUMOR))
    expected[4:6, 10:22, 10:20] = expected[[5, 11], 25:32, 25:30] = 1
    expected[4, 13:18, 13:16] = 0
    np.testing.assert_array_equal(array(read_mask(tmp_path, STUDY, "gtv+1")), expected)
    with pytest.raises(InputError, match=r"several labels \(1 'body', 2 'gtv'\)"):
        read_mask(tmp_path, STUDY)


def test_contours_drawn_on_thicker_slices_leave_no_stripes(tmp_path):
    export(tmp_path, [structure_set({"gtv": [square(10, 20, depth) for depth in (2.5, 4.5, 6.5)]})])
    assert np.flatnonzero(array(read_mask(tmp_path, STUDY)).any(axis=(1, 2))).tolist() == [2, 3, 4, 5, 6, 7]


def test_contours_across_the_images_planes_are_refused(tmp_path):
    corners = points_of(TUMOR)[[2, 2, 9, 9], [5, 30, 30, 5], [5, 5, 30, 30]]
    with pytest.raises(InputError, match="do not lie in the image's planes"):
        read_mask(export(tmp_path, [structure_set({"gtv": [corners]})]), STUDY)


def test_an_image_series_is_no_mask(tmp_path):
    with pytest.raises(InputError, match="0 DICOM-SEG or RTSTRUCT files"):
        read_mask(export(tmp_path, slices(IMAGES[0])), STUDY)
