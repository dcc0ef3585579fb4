import numpy as np
import pytest
import torch
from torch.nn import functional

from vbiopsy.mri.segment.resampling import finer, resize, resize_part

VOLUME = np.random.default_rng(0).random((6, 8, 10), np.float32)
WINDOW = np.s_[1:4, 0:5, 6:10]


def test_it_enlarges_and_shrinks_as_torch_does():
    volume = torch.from_numpy(VOLUME)[None, None]
    enlarged = functional.interpolate(volume, scale_factor=2, mode="trilinear")[0, 0].numpy()
    np.testing.assert_allclose(resize(VOLUME, (12, 16, 20)), enlarged, atol=1e-6)
    np.testing.assert_allclose(finer(VOLUME, VOLUME.shape, WINDOW), enlarged[2:8, 0:10, 12:20], atol=1e-6)
    np.testing.assert_allclose(resize(VOLUME, (3, 4, 5)), functional.avg_pool3d(volume, 2)[0, 0], atol=1e-6)


@pytest.mark.parametrize("shape", [(4, 5, 7), (13, 17, 23), (2, 8, 31)])
def test_a_part_gives_what_the_whole_would(shape):
    sparse, placed = np.zeros_like(VOLUME), np.zeros(shape)
    sparse[WINDOW] = VOLUME[WINDOW]
    reached, values = resize_part(VOLUME[WINDOW], WINDOW, VOLUME.shape, shape)
    placed[reached] = values
    np.testing.assert_allclose(placed, resize(sparse, shape), atol=1e-6)
