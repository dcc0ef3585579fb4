import json

import pytest
from pydantic import ValidationError

from tests.support.radiomics import as_image, ball, texture
from vbiopsy.core.errors import InputError
from vbiopsy.radiomics import RadiomicsSettings, extract

FILE = """
imageType:
  Original:
  LoG: {sigma: [1.0]}
featureClass:
  glcm: ['Contrast']
  ngtdm:
setting:
  binWidth: 5
  geometryTolerance: 1e-6
  resampledPixelSpacing:  # off
  weightingNorm:
  symmetricalGLCM: true
"""
CONTENT = {
    "imageType": {"Original": {}, "LoG": {"sigma": [1.0]}},
    "featureClass": {"glcm": ["Contrast"], "ngtdm": []},
    "setting": {"binWidth": 5},
}


def test_yaml_and_json_files_mean_the_same_as_the_dict(engine, tmp_path):
    (tmp_path / "params.yaml").write_text(FILE)
    (tmp_path / "params.json").write_text(json.dumps(CONTENT, indent="\t"))
    image, mask = as_image(texture()), as_image(ball())
    expected = extract(image, mask, CONTENT, engine)
    assert len(expected) == 12
    assert "log-sigma-1-0-mm-3D_glcm_Contrast" in expected
    assert extract(image, mask, tmp_path / "params.yaml", engine) == expected
    assert extract(image, mask, str(tmp_path / "params.json"), engine) == expected


def test_settings_keep_the_content_of_a_file_that_is_then_lost(tmp_path):
    path = tmp_path / "params.yaml"
    path.write_text(FILE)
    settings = RadiomicsSettings(parameters=path)
    path.unlink()
    restored = RadiomicsSettings.model_validate_json(settings.model_dump_json())
    assert restored == settings
    assert restored.parameters["setting"] == {"binWidth": 5, "geometryTolerance": 1e-6, "symmetricalGLCM": True}


@pytest.mark.parametrize(
    ("params", "named"),
    [
        ({"setting": {"weightingNorm": "euclidean"}}, "weightingNorm"),
        ({"setting": {"symmetricalGLCM": False}}, "symmetricalGLCM"),
        ({"setting": {"binwidth": 5}}, "binwidth"),
        ({"setting": {"binWidth": 0}}, "binWidth"),
        ({"setting": {"wavelet": "morl"}}, "morl"),
        ({"setting": ["binWidth"]}, "setting"),
        ({"binWidth": 5}, "binWidth"),
        ({"imageType": {"LBP3D": {}}}, "LBP3D"),
        ({"imageType": {"LoG": {}}}, "sigma"),
        ({"imageType": {"Wavelet": {"lbp2DRadius": 1}}}, "lbp2DRadius"),
        ({"featureClass": {"shape2D": None}}, "shape2D"),
        ({"featureClass": {"glcm": ["Homogeneity1"]}}, "Homogeneity1"),
        ({"featureClass": {"glcm": "Contrast"}}, "Contrast"),
        ({"voxelSetting": {"kernelRadius": 2}}, "kernelRadius"),
        ("no-such-file.yaml", "no-such-file.yaml"),
    ],
    ids=str,
)
def test_what_the_native_engine_lacks_is_refused_by_name(params, named):
    with pytest.raises(InputError, match=named):
        extract(as_image(texture()), as_image(ball()), params)
    with pytest.raises(ValidationError, match=named):
        RadiomicsSettings(parameters=params)


def test_misspelt_setting_is_named(engine):
    with pytest.raises(InputError, match="binwidth"):
        extract(as_image(texture()), as_image(ball()), {"setting": {"binwidth": 5}}, engine)


@pytest.mark.parametrize(
    "setting", [{"normalize": True}, {"resampledPixelSpacing": [2, 2, 2]}, {"label": 2}, {"resegmentShape": True}]
)
def test_study_refuses_what_it_has_already_decided(setting):
    with pytest.raises(ValidationError, match=f"{next(iter(setting))}.*does not apply to a study"):
        RadiomicsSettings(engine="pyradiomics", parameters={"setting": setting})
