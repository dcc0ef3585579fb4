import numpy as np
import torch

from vbiopsy.mri.segment.losses import tumor_loss
from vbiopsy.mri.segment.patches import lesion_weights

LARGE, SMALL = np.s_[2:18, 2:18, 2:18], np.s_[26:28, 26:28, 26:28]


def loss(found, true):
    logits, tumor = np.full((32, 32, 32), -12, np.float32), np.zeros((32, 32, 32), np.float32)
    for window in found:
        logits[window] = 6
    for window in true:
        tumor[window] = 1
    return tumor_loss(*(torch.from_numpy(part)[None, None] for part in (logits, tumor, lesion_weights(tumor)))).item()


def test_a_small_lesion_costs_far_more_than_as_many_voxels_of_a_large_ones_edge():
    right, edge = loss([LARGE], [LARGE]), np.s_[18:19, 2:4, 2:6]
    assert loss([LARGE, SMALL], [LARGE]) - right > 10 * (loss([LARGE, edge], [LARGE]) - right) > 0
    assert loss([LARGE], [LARGE, SMALL]) - right > 10 * (loss([LARGE], [LARGE, edge]) - right) > 0
