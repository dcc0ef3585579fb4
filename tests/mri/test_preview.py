import base64
import io

import numpy as np
import pytest
from PIL import Image

from tests.support.mri import array, blank, like, phantom
from vbiopsy.mri.preview import MaskPreview, preview
from vbiopsy.mri.study import Study

GRID = blank((60, 60, 31), (1.0, 1.0, 2.0))
IMAGES, TUMOR = phantom(GRID, phases=4)


def planes_of(shown):
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2])))) for uri in shown.plane_uris]


def test_the_curve_and_volume_are_the_tumors(tmp_path):
    shown = preview(Study.from_images(IMAGES, times_s=(0, 60, 120, 180)), TUMOR)
    means = np.array([array(image)[array(TUMOR) > 0].mean() for image in IMAGES])
    assert shown.enhancement_percent == pytest.approx(100 * (means - means[0]) / means[0])
    assert shown.volume_mm3 == 2 * np.count_nonzero(array(TUMOR))
    assert shown.doubts == ()
    shown.write(tmp_path / "preview.json")
    assert MaskPreview.read(tmp_path / "preview.json") == shown


def test_the_outline_is_to_scale_in_each_plane():
    shown = preview(Study.from_images(IMAGES), TUMOR)
    z, y, x = (np.ptp(np.argwhere(array(TUMOR)), axis=0) + 1) * [2, 1, 1]
    for plane, height_and_width_mm in zip(planes_of(shown), [(y, x), (z, x), (z, y)], strict=True):
        outline = np.argwhere(plane[..., 0].astype(int) - plane[..., 2] > 80)
        assert (np.ptp(outline, axis=0) - 1) * shown.view_mm / 128 == pytest.approx(height_and_width_mm, abs=1.5)


def test_planes_have_the_head_or_the_front_up_and_the_patients_left_on_the_right():
    z, y, x = np.indices(array(GRID).shape)
    towards_head_front_and_left = like(GRID, 200.0 + 6 * z - 3 * y + 3 * x)
    axial, coronal, sagittal = planes_of(preview(Study.from_images([towards_head_front_and_left] * 2), TUMOR))
    for plane in axial, coronal, sagittal:
        assert plane[34, 64, 2] > plane[94, 64, 2]
    assert [plane[64, 94, 2] > plane[64, 34, 2] for plane in (axial, coronal, sagittal)] == [True, True, False]


def test_a_speck_of_air_at_the_edge_raises_its_doubts_after_the_segmenters():
    speck = np.zeros_like(array(GRID))
    speck[0, 0, :2] = 1
    shown = preview(Study.from_images(IMAGES), like(GRID, speck), ["two lesions"])
    assert shown.doubts == ("two lesions", "the mask enhances by only 0%")
    assert shown.notes == ("the mask is too small for texture", "the mask touches the edge of the image")
