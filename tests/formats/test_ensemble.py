import shutil
from pathlib import Path

import numpy as np
import pytest

import vbiopsy
from vbiopsy.classifiers.trained_on import patient_digest

SAMPLES = Path(__file__).parent / "samples"


def test_a_stored_ensemble_opens_and_votes_as_it_did(tmp_path):
    folder = shutil.copytree(SAMPLES / "ensemble-v1", tmp_path / "ensemble")
    shutil.unpack_archive(SAMPLES / "classifier-v1.zip", folder / "member-1")
    ensemble = vbiopsy.load_ensemble(folder, "cpu")
    tiles = (150 + 90 * np.sin(np.arange(2 * 40 * 40 * 3) ** 1.1 / 7)).astype(np.uint8).reshape(2, 40, 40, 3)
    scores = ensemble.score(tiles)
    assert scores["grade"].tolist() == pytest.approx([2 / 3, 1 / 3])
    assert scores["gene"].tolist() == pytest.approx([-3.5748, -2.6024], abs=0.02)
    assert ensemble.spec.patients == {patient_digest("007"): 1}
