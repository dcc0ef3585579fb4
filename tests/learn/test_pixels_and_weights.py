import numpy as np
import pytest
import torch

from vbiopsy import InputError
from vbiopsy.learn.pixels import as_images, to_nearest_uint8
from vbiopsy.learn.seeding import seeded
from vbiopsy.learn.weights import with_stored_weights, write_tensors


def test_every_level_comes_back_from_an_image_also_of_a_flipped_view():
    tiles = np.arange(256, dtype=np.uint8).repeat(3).reshape(1, 8, 32, 3)[:, ::-1]
    images = as_images(tiles, torch.device("cpu"))
    assert (images.shape, images.min(), images.max()) == ((1, 3, 8, 32), -1, 1)
    np.testing.assert_array_equal(to_nearest_uint8(images), tiles)


def test_stored_weights_fill_a_network_of_their_shape_and_no_other(tmp_path):
    state = torch.get_rng_state()
    with seeded(3):
        trained, same, wider = torch.nn.Linear(2, 3), torch.nn.Linear(2, 3, device="meta"), torch.nn.Linear(2, 4)
    assert torch.equal(state, torch.get_rng_state())
    write_tensors(trained.state_dict(), tmp_path / "weights")
    assert torch.equal(with_stored_weights(same, tmp_path / "weights").weight, trained.weight)
    with pytest.raises(InputError, match=r"does not fit .*\(bias, weight\)"):
        with_stored_weights(wider, tmp_path / "weights")
    (tmp_path / "weights").write_bytes(b"cut short")
    with pytest.raises(InputError, match="cannot be read"):
        with_stored_weights(same, tmp_path / "weights")
