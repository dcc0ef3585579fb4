"""A model keeps the mesh on which it was fitted."""

import json
from pathlib import Path

import numpy as np
import pytest
from skimage.measure import marching_cubes, mesh_surface_area

from tests.support.radiomics import as_image
from vbiopsy.apps.study.run.plan import with_extraction
from vbiopsy.core.errors import InputError
from vbiopsy.encoder.manifest import read_model_manifest
from vbiopsy.radiomics import extract_study
from vbiopsy.runs.config import resolve_config

SAMPLE = Path(__file__).parent / "samples/model-v1/model.json"
SHAPE_ONLY = {"featureClass": {"shape": ["SurfaceArea"]}}


@pytest.fixture
def settings_under(tmp_path):
    def settings_under(extraction, version=1, **chosen):
        fields = json.loads(SAMPLE.read_text()) | {"extraction": extraction, "version": version}
        (tmp_path / "model.json").write_text(json.dumps(fields))
        config = resolve_config(radiomics=chosen)
        return with_extraction(config, dict(read_model_manifest(tmp_path).extraction)).radiomics

    return settings_under


def test_an_earlier_native_model_gets_scikit_images_area(settings_under):
    inside = np.pad(np.random.default_rng(0).random((6, 7, 8)) < 0.5, 1)
    vertices, triangles, _, _ = marching_cubes(inside, 0.5, spacing=(1.7, 1.0, 0.8), method="lorensen")
    closed = pytest.approx([mesh_surface_area(vertices, triangles)], rel=1e-6)
    images = {"pre": as_image(inside * 1.0)}, {"tumor": as_image(inside)}
    stored = {"engine": "native", "parameters": SHAPE_ONLY}
    assert list(extract_study(*images, settings_under({"radiomics": stored})).values()) == closed
    later = settings_under({"radiomics": stored | {"mesh": "pyradiomics"}}, version=2)
    assert list(extract_study(*images, later).values()) != closed


@pytest.mark.parametrize(
    ("extraction", "version", "engine", "mesh"),
    [
        ({"radiomics": {"engine": "pyradiomics"}}, 1, "native", "pyradiomics"),
        ({"radiomics": {"engine": "native"}}, 2, None, "closed"),
        ({}, 1, None, "closed"),
        ({}, 1, "pyradiomics", "pyradiomics"),
        ({}, 2, None, "pyradiomics"),
    ],
)
def test_the_mesh_follows_the_engine_that_the_model_was_fitted_with(settings_under, extraction, version, engine, mesh):
    assert settings_under(extraction, version, engine=engine).mesh == mesh


def test_pyradiomics_cannot_stand_in_for_the_closed_mesh(settings_under):
    with pytest.raises(InputError, match="use the native engine"):
        settings_under({"radiomics": {"engine": "native"}}, engine="pyradiomics")
