from pathlib import Path

import numpy as np
import torch

from vbiopsy.mri.segment.network import load_network

SAMPLE = Path(__file__).parent / "samples" / "segmenter-v1"


def test_a_stored_segmenter_opens_and_gives_the_same_logits():
    phases = 1 + torch.sin(torch.arange(3 * 16**3) / 7).reshape(1, 3, 16, 16, 16)
    with torch.no_grad():
        logits = load_network(SAMPLE)(phases)
    np.testing.assert_allclose(logits[0, 0, 5, 6, 4:8], [-2.6081, -1.575, -2.5873, -1.5329], atol=1e-3)
