import shutil
from pathlib import Path

import numpy as np
import pytest

import vbiopsy

# Its weights repeat, so that the archive is small.
SAMPLE = Path(__file__).parent / "samples" / "classifier-v1.zip"


def test_a_stored_classifier_opens_and_gives_the_same_scores(tmp_path):
    shutil.unpack_archive(SAMPLE, tmp_path)
    classifier = vbiopsy.load_classifier(tmp_path, "cpu")
    tiles = (150 + 90 * np.sin(np.arange(2 * 40 * 40 * 3) ** 1.1 / 7)).astype(np.uint8).reshape(2, 40, 40, 3)
    scores = classifier.score(tiles)
    assert (classifier.spec.tile_um, list(scores)) == (64, ["grade", "type_a", "type_b", "type_c", "gene"])
    assert scores["grade"].tolist() == pytest.approx([0.9972, 0.9813], abs=1e-3)
    assert scores["gene"].tolist() == pytest.approx([-9.7495, -7.0975], abs=0.02)
