"""Models saved by an earlier release open, and predict what they did then."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.studies import patients_of
from vbiopsy.apps.study.analysis.exchange import StudyInputs
from vbiopsy.encoder.model import load_model

SAMPLES = Path(__file__).parent / "samples"


@pytest.mark.parametrize("name", ["model-v1", "model-with-pack-v1", "model-with-mosaic-v2.zip"])
def test_a_stored_model_gives_its_stored_values(name, tmp_path):
    folder = SAMPLES / name
    if folder.is_file():
        shutil.unpack_archive(folder, tmp_path)
        folder = tmp_path
    model, expected = load_model(folder), json.loads((folder / "expected.json").read_text())
    assert (model.mosaic and float(model.mosaic.offsets[0, 0])) == expected.get("offset")
    radiomics = pd.DataFrame(expected["radiomics"], ["a", "b", "c"], model.manifest.input_names, float)
    patients = replace(patients_of(StudyInputs(radiomics)), sites=np.array(expected["sites"]))
    np.testing.assert_allclose(model.encoder.predict(patients), expected["features"], rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(model.uncertainty.margin, expected["margin"])
    assert list(model.objections(patients)) == ["c"]
    assert (model.manifest.pack and model.manifest.pack.digest) == expected["pack_digest"]
