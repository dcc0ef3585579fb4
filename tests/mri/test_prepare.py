import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from tests.support.mri import OBLIQUE, array, assert_same_image, blank, dice, like, phantom, read, save, save_phases
from vbiopsy.core.errors import InputError
from vbiopsy.mri.grid import bounds
from vbiopsy.mri.intensity import tissue_level
from vbiopsy.mri.masks import read_mask
from vbiopsy.mri.perturb import perturbed_masks
from vbiopsy.mri.prepare import prepare
from vbiopsy.mri.settings import MriSettings
from vbiopsy.mri.study import Study

DEFAULTS = MriSettings()
IMAGES, TUMOR = phantom(blank((96, 90, 22), (0.75, 0.75, 2.0), OBLIQUE))


def prepared(images=IMAGES, mask=TUMOR, settings=DEFAULTS):
    return prepare(Study.from_images(images), mask, settings)


def only(window):
    voxels = np.zeros_like(array(TUMOR))
    voxels[window] = 1
    return like(TUMOR, voxels)


def test_maps_equal_itks_b_spline_of_the_whole_uncropped_image():
    result, factor = prepared(), 100 / tissue_level(Study.from_images(IMAGES))
    grid = result.maps["pre"]
    pre, post = (
        factor * array(sitk.Resample(image, grid, interpolator=sitk.sitkBSpline, outputPixelType=sitk.sitkFloat64))
        for image in IMAGES[:2]
    )
    assert grid.GetSpacing() == pytest.approx((1, 1, 1))
    for name, expected in {
        "pre": pre,
        "post": post,
        "sub": post - pre,
        "pe": 100 * (post - pre) / pre.clip(10),
    }.items():
        assert result.maps[name].GetPixelID() == sitk.sitkFloat64
        np.testing.assert_allclose(array(result.maps[name])[result.imaged], expected[result.imaged], atol=1e-4)
    ties_up = sitk.TranslationTransform(3, OBLIQUE @ np.full(3, 1e-6))
    assert_same_image(result.regions["tumor"], sitk.Resample(TUMOR, grid, ties_up, sitk.sitkNearestNeighbor))


def test_the_grid_and_its_values_do_not_depend_on_the_crop():
    small, large = prepared().maps["pe"], prepared(mask=TUMOR | only(np.s_[3, 7, 11])).maps["pe"]
    start = large.TransformPhysicalPointToIndex(small.GetOrigin())
    assert_same_image(sitk.RegionOfInterest(large, small.GetSize(), start), small, atol=1e-4)


@pytest.mark.parametrize(("orientation", "ending"), [("RAS", ".nii.gz"), ("IRP", ".nrrd"), ("ASL", ".mha")])
@pytest.mark.parametrize("spacing", [(0.5, 0.5, 2.0), (0.7589286, 0.7589286, 1.1)])
def test_the_same_anatomy_saved_another_way_gives_the_same_maps_and_regions(tmp_path, orientation, ending, spacing):
    images, tumor = phantom(blank((70, 60, 24), spacing, OBLIQUE), phases=2)
    study = read(phases=save_phases([sitk.DICOMOrient(image, orientation) for image in images], tmp_path, ending))
    mask = read_mask(save(sitk.DICOMOrient(tumor, "PIL"), tmp_path / "mask.nii.gz"), study)
    result, expected = prepare(study, mask, DEFAULTS), prepared(images, tumor)
    for name, image in (result.maps | result.regions).items():
        assert_same_image(image, (expected.maps | expected.regions)[name])


def test_one_factor_removes_the_scanners_scale_and_keeps_the_enhancement():
    result, scaled = prepared(), prepared([sitk.Cast(image, sitk.sitkFloat32) * 7.5 for image in IMAGES])
    for name, image in result.maps.items():
        assert_same_image(scaled.maps[name], image, atol=1e-4)
    core = array(result.regions["eroded"]) > 0
    assert array(result.maps["pe"])[core].mean() == pytest.approx(110, abs=4)


def test_uniform_tissue_becomes_exactly_100_and_stays_flat():
    result = prepared([like(TUMOR, np.full(array(TUMOR).shape, value)) for value in (7.0, 21.0)])
    assert {name: np.unique(array(image)).tolist() for name, image in result.maps.items()} == {
        "pre": [100], "post": [300], "sub": [200], "pe": [200],
    }  # fmt: skip


def test_noisy_air_does_not_move_the_intensity_factor():
    wide = array(sitk.ConstantPad(IMAGES[0], (50, 50, 0), (50, 50, 0)))
    noise = np.random.default_rng(0).rayleigh(25, wide.shape)
    padded = sitk.GetImageFromArray(np.where(wide > 5, wide, noise))
    assert tissue_level(Study.from_images([padded] * 2)) == pytest.approx(tissue_level(Study.from_images(IMAGES)), 0.02)


def test_percent_enhancement_is_bounded_where_there_is_no_signal_before_contrast():
    result = prepared([IMAGES[0] * sitk.Cast(1 - TUMOR, sitk.sitkInt16), IMAGES[1]])
    pre, sub, pe = (array(result.maps[name]) for name in ("pre", "sub", "pe"))
    assert (pre <= 0).any()
    np.testing.assert_allclose(pe[pre < 10], 100 * sub[pre < 10] / 10)


@pytest.mark.parametrize(("spacing_mm", "margin_mm"), [(1.0, 3.0), (0.8, 2.5)])
def test_regions_follow_the_euclidean_distance(spacing_mm, margin_mm):
    result = prepared(settings=MriSettings(spacing_mm=spacing_mm, margin_mm=margin_mm))
    tumor, eroded, dilated, rim = (array(result.regions[name]) > 0 for name in ("tumor", "eroded", "dilated", "rim"))
    np.testing.assert_array_equal(eroded, ndimage.distance_transform_edt(tumor, spacing_mm) > margin_mm)
    np.testing.assert_array_equal(dilated, ndimage.distance_transform_edt(~tumor, spacing_mm) <= margin_mm)
    np.testing.assert_array_equal(rim, dilated ^ tumor)
    assert tumor.sum() * spacing_mm**3 == pytest.approx(4 / 3 * np.pi * 9 * 7 * 6, rel=0.03)


def test_a_tumor_at_the_edge_keeps_the_wavelets_margin_and_stays_inside_the_scan():
    result = prepared(mask=only(np.s_[:3, 40:50, 40:50]))
    for regions in (result.regions, *perturbed_masks(result, DEFAULTS)):
        dilated = array(regions["dilated"])
        assert dilated.sum() == dilated[result.imaged].sum()
        assert all(
            part.start >= 3 and part.stop <= n - 3 for part, n in zip(bounds(dilated), dilated.shape, strict=True)
        )
    assert result.imaged[0].start == bounds(array(result.regions["tumor"]))[0].start


def test_a_longer_filter_gets_a_wider_margin():
    dilated = array(prepare(Study.from_images(IMAGES), TUMOR, DEFAULTS, filter_voxels=12).regions["dilated"])
    assert dilated[12:-12, 12:-12, 12:-12].sum() == dilated.sum() == array(prepared().regions["dilated"]).sum()


@pytest.mark.parametrize("column", range(48, 52))
def test_a_tumor_of_one_voxel_has_an_empty_eroded_region_only(column):
    regions = prepared(mask=only(np.s_[11, 40, column])).regions
    assert {name for name, region in regions.items() if not array(region).any()} == {"eroded"}


def test_missing_values_matter_only_near_the_tumor(tmp_path):
    def with_nan_at(index):
        post = array(IMAGES[1]).astype(np.float32)
        post[index] = np.nan
        return read(phases=save_phases([IMAGES[0], like(IMAGES[1], post)], tmp_path, ".mha"))

    assert_same_image(prepare(with_nan_at((0, 0, 0)), TUMOR, DEFAULTS).maps["pe"], prepared().maps["pe"], atol=1e-4)
    for index in np.argwhere(array(TUMOR))[:4]:
        with pytest.raises(InputError, match="no values in or beside the tumor"):
            prepare(with_nan_at(tuple(index)), TUMOR, DEFAULTS)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ([IMAGES[0]] * 2, "the same image"),
        ([IMAGES[0], IMAGES[0] + 1, IMAGES[1]], "post1 seems to precede the contrast"),
        (IMAGES[1::-1], "darker after contrast"),
        ([sitk.Normalize(image) for image in IMAGES], "z-scored"),
        ([IMAGES[0] * 0, IMAGES[1]], "blank"),
    ],
)
def test_phases_that_cannot_give_enhancement_are_refused(images, message):
    with pytest.raises(InputError, match=message):
        prepared(images)


def test_a_mask_of_the_whole_body_is_refused_before_resampling():
    images, tumor = phantom(blank((20, 20, 20), (15.0, 15.0, 15.0)))
    with pytest.raises(InputError, match="the limit is 16,777,216"):
        prepared(images, tumor * 0 + 1)


def test_perturbed_masks_are_small_distinct_and_repeatable_changes():
    result = prepared()
    first, again = perturbed_masks(result, DEFAULTS), perturbed_masks(result, DEFAULTS)
    assert len({array(regions["tumor"]).tobytes() for regions in first}) == 3
    for regions, repeated in zip(first, again, strict=True):
        assert regions.keys() == result.regions.keys()
        assert 0.8 < dice(regions["tumor"], result.regions["tumor"]) < 0.95
        assert array(regions["tumor"]).mean() == pytest.approx(array(result.regions["tumor"]).mean(), rel=0.06)
        assert_same_image(regions["rim"], repeated["rim"])
