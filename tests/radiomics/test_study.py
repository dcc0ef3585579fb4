import math

import numpy as np
import pytest

from tests.support.radiomics import WAVELETS, as_image, assert_same_features, ball, need_pyradiomics, texture
from vbiopsy.core.errors import InputError
from vbiopsy.radiomics import RadiomicsSettings, extract, extract_study

MAPS = {"pre": as_image(texture(seed=1)), "post": as_image(texture(seed=2) + 500)}
REGIONS = {"tumor": as_image(ball(radius=3)), "rim": as_image(ball(radius=5) & ~ball(radius=3))}
BRIEF = {"featureClass": {"shape": ["VoxelVolume"], "firstorder": ["Mean"]}}


def test_row_holds_what_extract_gives_for_each_map_and_region():
    settings = RadiomicsSettings()
    row = extract_study(MAPS, REGIONS, settings)
    assert len(row) == 2 * 14 + 2 * 2 * 9 * 93
    for map_name, image in MAPS.items():
        for region, mask in REGIONS.items():
            for name, value in extract(image, mask, settings.parameters).items():
                assert row[f"{region}_{name}" if "_shape_" in name else f"{map_name}_{region}_{name}"] == value


def test_engines_give_the_same_row():
    need_pyradiomics()
    parameters = {"setting": {"binCount": 8}, "imageType": WAVELETS}
    regions = REGIONS | {"eroded": as_image(ball(radius=0))}
    native, library = (
        extract_study(MAPS, regions, RadiomicsSettings(engine=engine, parameters=parameters))
        for engine in ("native", "pyradiomics")
    )
    assert_same_features(native, library)


@pytest.mark.parametrize("part", [np.s_[:0], np.s_[6, 6, 6], np.s_[6, 6, 2:9]], ids=["empty", "voxel", "line"])
def test_region_too_small_leaves_only_its_own_columns_empty(engine, part):
    settings = RadiomicsSettings(engine=engine, parameters=BRIEF)
    inside = np.zeros(ball().shape, bool)
    inside[part] = True
    row = extract_study(MAPS, {"eroded": as_image(inside)} | REGIONS, settings)
    assert list(row) == list(extract_study(MAPS, {"eroded": as_image(ball(radius=2))} | REGIONS, settings))
    assert [name for name in row if math.isnan(row[name])] == [name for name in row if "eroded" in name]


def test_resegmentation_applies_to_each_map_and_leaves_shape_alone(engine):
    settings = RadiomicsSettings(engine=engine, parameters=BRIEF | {"setting": {"resegmentRange": [700]}})
    row = extract_study(MAPS, REGIONS, settings)
    post = (texture(seed=2) + 500)[ball(radius=3)]
    assert math.isnan(row["pre_tumor_original_firstorder_Mean"])
    assert row["post_tumor_original_firstorder_Mean"] == pytest.approx(post[post >= 700].mean())
    assert row["tumor_original_shape_VoxelVolume"] == pytest.approx(len(post) * 0.8 * 1.7)


def test_study_with_no_measurable_region_is_refused(engine):
    with pytest.raises(InputError, match="none of the regions"):
        extract_study(MAPS, {"tumor": as_image(ball(radius=0))}, RadiomicsSettings(engine=engine))


def test_refusal_names_the_map(engine):
    maps = MAPS | {"pe": as_image(np.where(ball(radius=1), np.nan, texture()))}
    with pytest.raises(InputError, match=r"map pe: .*NaN"):
        extract_study(maps, REGIONS, RadiomicsSettings(engine=engine, parameters=BRIEF))


@pytest.mark.parametrize(
    ("image_types", "tolerance"),
    [
        ({"Wavelet": {}}, 0),
        ({"Wavelet": {"wavelet": "db4", "level": 2}}, 0),
        ({"Gradient": {}}, 0),
        ({"LoG": {"sigma": [1.5]}}, 1e-3),
    ],
    ids=str,
)
def test_maps_cropped_to_the_margin_give_the_values_of_whole_ones(image_types, tolerance):
    settings = RadiomicsSettings(parameters={"imageType": image_types, "featureClass": {"firstorder": ["Energy"]}})
    image, inside = texture((30, 30, 30)), np.pad(np.ones((4, 4, 4), bool), 13)
    margin = settings.margin_voxels(spacing_mm=1)
    whole, cropped = (
        extract_study({"pre": as_image(image[box], (1, 1, 1))}, {"tumor": as_image(inside[box], (1, 1, 1))}, settings)
        for box in (..., (slice(13 - margin, 17 + margin),) * 3)
    )
    assert cropped == pytest.approx(whole, rel=tolerance, abs=0)
