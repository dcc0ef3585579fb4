import re
import sys

import numpy as np
import pytest

from tests.support.radiomics import WAVELETS, as_image, ball, texture
from vbiopsy.core.errors import InputError
from vbiopsy.radiomics import extract

MEAN = {"firstorder": ["Mean"]}


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("setting", [{"binWidth": 25}, {"binCount": 8}, {"resegmentRange": [0, 900]}], ids=str)
def test_value_that_is_no_number_is_refused(engine, setting, bad):
    image = texture()
    image[6, 8, 7] = bad
    with pytest.raises(InputError, match=r"1 of the region's .* NaN or infinite"):
        extract(as_image(image), as_image(ball()), {"setting": setting}, engine)


def test_nan_outside_the_region_matters_only_to_a_filter_that_reaches_it(engine):
    image, inside = texture(), ball(radius=3)
    image[6, 8, 11] = np.nan
    found = extract(as_image(image), as_image(inside), {"featureClass": MEAN}, engine)
    assert found == {"original_firstorder_Mean": pytest.approx(image[inside].mean())}
    with pytest.raises(InputError, match=r"wavelet-LLH image: .* NaN"):
        extract(as_image(image), as_image(inside), {"imageType": WAVELETS, "featureClass": MEAN}, engine)


def test_too_many_gray_levels_are_refused_with_a_width_that_works(engine):
    image, mask = as_image(texture()), as_image(ball())
    with pytest.raises(InputError, match="gray levels") as refusal:
        extract(image, mask, {"setting": {"binWidth": 1e-9}}, engine)
    width = float(re.search(r"binWidth near ([\d.]+)", str(refusal.value))[1])
    assert 55 < np.ptp(texture()[ball()]) / width < 75
    with pytest.raises(InputError, match=r"binCount.*4096"):
        extract(image, mask, {"setting": {"binCount": 10**9}}, engine)


@pytest.mark.parametrize("part", [np.s_[:0], np.s_[6, 6, 6], np.s_[6, 6, 2:9]], ids=["empty", "voxel", "line"])
def test_region_too_small_is_refused(engine, part):
    inside = np.zeros(ball().shape, bool)
    inside[part] = True
    with pytest.raises(InputError, match=r"label|dimensions|1 segmented voxel"):
        extract(as_image(texture()), as_image(inside), engine=engine)


def test_two_distant_voxels_have_no_cooccurrence():
    inside = np.zeros(ball().shape, bool)
    inside[2, 3, 4] = inside[5, 9, 6] = True
    found = extract(as_image(texture()), as_image(inside))
    assert np.isnan([found["original_glcm_Contrast"], found["original_glrlm_RunEntropy"]]).all()
    assert found["original_glszm_ZonePercentage"] == 1


def test_missing_label_lists_those_there_are():
    with pytest.raises(InputError, match=r"label 1 \(it holds 0, 255\)"):
        extract(as_image(texture()), as_image(ball()) * 255)


def test_mask_elsewhere_is_refused(engine):
    mask = as_image(ball())
    mask.SetOrigin((40, 0, 0))
    with pytest.raises(InputError, match=r"correctMask|geometry mismatch"):
        extract(as_image(texture()), mask, engine=engine)
    with pytest.raises(InputError, match=r"outside the image|larger than image"):
        extract(as_image(texture()), mask, {"setting": {"correctMask": True}}, engine)


def test_resegmentation_that_keeps_nothing_is_refused(engine):
    with pytest.raises(InputError, match="esegment"):
        extract(as_image(texture()), as_image(ball()), {"setting": {"resegmentRange": [5000]}}, engine)


def test_spacing_in_metres_is_refused_before_resampling():
    with pytest.raises(InputError, match="coarser spacing"):
        extract(as_image(texture()), as_image(ball()), {"setting": {"resampledPixelSpacing": [0.001] * 3}})


def test_arrays_and_single_slices_are_refused():
    with pytest.raises(InputError, match="SimpleITK image"):
        extract(texture(), ball())
    with pytest.raises(InputError, match="2 dimensions"):
        extract(as_image(texture())[:, :, 6], as_image(ball())[:, :, 6])


def test_absent_pyradiomics_says_how_to_install_it(monkeypatch):
    monkeypatch.delitem(sys.modules, "vbiopsy.radiomics.pyradiomics_engine", raising=False)
    monkeypatch.setitem(sys.modules, "radiomics.featureextractor", None)
    with pytest.raises(InputError, match="--no-build-isolation"):
        extract(as_image(texture()), as_image(ball()), engine="pyradiomics")
