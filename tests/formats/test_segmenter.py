from pathlib import Path

import numpy as np
import pytest
import torch

from tests.support.segmenters import study_of
from vbiopsy.mri.segment.inputs import channels
from vbiopsy.mri.segment.network import load_network, logits_of
from vbiopsy.mri.segment.segmenters import load_segmenter
from vbiopsy.mri.segment.settings import SegmentationSettings

SAMPLES = Path(__file__).parent / "samples"
STUDY = study_of(2 + np.sin(np.arange(3 * 16**3, dtype=np.float32) / 7).reshape(3, 16, 16, 16), spacing=(2, 2, 2))


def test_a_stored_segmenter_opens_and_gives_the_same_logits():
    phases = 1 + torch.sin(torch.arange(3 * 16**3) / 7).reshape(1, 3, 16, 16, 16)
    with torch.no_grad():
        logits = logits_of(load_network(SAMPLES / "segmenter-v1").unet, channels(phases))
    np.testing.assert_allclose(logits[0, 0, 5, 6, 4:8], [-2.6081, -1.575, -2.5873, -1.5329], atol=1e-3)


def test_one_with_anatomy_and_a_second_look_gives_the_same_probabilities():
    segmenter = load_segmenter(SegmentationSettings(segmenter=str(SAMPLES / "segmenter-v2")))
    np.testing.assert_allclose(
        segmenter.probability(STUDY, None)[5, 6, 4:8], [0.1615, 0.1561, 0.1611, 0.1557], atol=1e-3
    )
    assert segmenter.probability(STUDY, np.ones((16, 16, 16), bool)).mean() == pytest.approx(0.4958, abs=1e-3)


def test_one_that_is_shown_the_background_gives_the_same_probabilities():
    segmenter = load_segmenter(SegmentationSettings(segmenter=str(SAMPLES / "segmenter-v3")))
    np.testing.assert_allclose(segmenter.probability(STUDY)[5, 6, 4:8], [0.5049, 0.5329, 0.5143, 0.5228], atol=1e-3)


def test_a_stored_second_look_ignores_the_other_side():
    segmenter = load_segmenter(SegmentationSettings(segmenter=str(SAMPLES / "segmenter-v2")))
    left = np.arange(16) >= 8
    alone, beside_the_other = (segmenter.probability(STUDY, None, side)[..., left] for side in (left, None))
    assert np.abs(alone - beside_the_other).mean() > 1e-3
