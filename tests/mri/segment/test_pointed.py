import numpy as np
import pytest
import SimpleITK as sitk

from tests.support.segmenters import Finds, marked, study_of
from vbiopsy.core.errors import InputError
from vbiopsy.mri.segment.pointed import segment_at, segment_within
from vbiopsy.mri.segment.settings import SegmentationSettings

LARGE, SMALL, UNSEEN = np.s_[5:15, 10:20, 20:30], np.s_[5:11, 10:16, 60:66], np.s_[5:11, 20:26, 110:116]
STUDY = study_of([100 + marked(), 100 + 150 * marked(LARGE, SMALL, UNSEEN)], spacing=(2, 2, 2))
ARGUMENTS = STUDY, Finds(marked(LARGE, SMALL)), SegmentationSettings()


@pytest.mark.parametrize(
    ("voxel", "lesion"),
    [((8, 12, 62), SMALL), ((8, 12, 66), SMALL), ((8, 22, 112), UNSEEN)],
    ids=["on it", "just beside it", "on one that the segmenter missed"],
)
def test_a_click_gives_the_lesion_there(voxel, lesion):
    assert np.array_equal(sitk.GetArrayFromImage(segment_at(*ARGUMENTS, voxel).mask), marked(lesion))


@pytest.mark.parametrize("guess", [0.01 * marked(np.s_[7:9, 21:23, 111:113]), marked((8, 22, 112))])
def test_a_faint_guess_or_a_speck_gives_way_to_what_enhances(guess):
    arguments = STUDY, Finds(guess), SegmentationSettings()
    for found in segment_at(*arguments, (8, 22, 112)), segment_within(*arguments, np.s_[2:14, 15:30, 100:120]):
        assert np.array_equal(sitk.GetArrayFromImage(found.mask), marked(UNSEEN))


@pytest.mark.parametrize(("window", "lesion"), [(np.s_[:, :, 50:80], SMALL), (np.s_[2:14, 15:30, 100:120], UNSEEN)])
def test_a_box_gives_the_lesion_in_it(window, lesion):
    assert np.array_equal(sitk.GetArrayFromImage(segment_within(*ARGUMENTS, window).mask), marked(lesion))


def test_pointing_where_nothing_enhances_is_refused():
    with pytest.raises(InputError, match="nothing enhances at that point"):
        segment_at(*ARGUMENTS, (8, 22, 100))
    with pytest.raises(InputError, match="nothing enhances in that box"):
        segment_within(*ARGUMENTS, np.s_[:, :, 80:100])
