from pathlib import Path

import numpy as np
import pytest

from vbiopsy.scoring.detector import load_detector


def test_a_stored_detector_opens_and_gives_the_same_probabilities():
    detector = load_detector(Path(__file__).parent / "samples" / "detector-v1")
    found = detector.score_bag(np.array([3 * np.eye(12)[0], np.zeros(12)]))
    assert found.scores.tolist() == pytest.approx([0.97711], abs=1e-4)
    assert found.tile_scores[:, 0].tolist() == pytest.approx([0.98624, 0.04737], abs=1e-4)
