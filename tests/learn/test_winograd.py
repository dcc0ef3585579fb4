import copy

import numpy as np
import pytest
import torch
from torch import nn

from vbiopsy.gan.stored import load_generator
from vbiopsy.learn.seeding import seeded
from vbiopsy.learn.winograd import VolumeConv, use_winograd
from vbiopsy.packs.pack import load_pack


def plain_and_fast(inputs=32, outputs=40, kernel=3, **form):
    with seeded():
        plain = nn.Sequential(nn.Conv2d(inputs, outputs, kernel, **{"padding": 1} | form)).requires_grad_(False)
    fast = copy.deepcopy(plain)
    use_winograd(fast)
    return plain, fast


def maps(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(1))


@pytest.mark.parametrize("shape", [(9, 32, 4, 4), (1, 33, 8, 20), (3, 37, 24, 4), (5, 64, 32, 32)])
@pytest.mark.parametrize("bias", [False, True])
def test_values_and_gradients_are_those_of_torch_in_float64(shape, bias, monkeypatch):
    plain, fast = plain_and_fast(shape[1], bias=bias)
    x, probe = maps(*shape).requires_grad_(), maps(shape[0], 40, *shape[2:])
    expected = plain.double()(x.double())
    monkeypatch.delattr(torch, "conv2d")
    found = fast(x)
    torch.testing.assert_close(found.double(), expected, rtol=0, atol=2e-5)
    slopes = [torch.autograd.grad((each * probe).sum(), x)[0] for each in (found, expected)]
    torch.testing.assert_close(*slopes, rtol=0, atol=2e-5)


@pytest.mark.parametrize("shape", [(2, 32, 1, 12, 12), (1, 35, 2, 8, 20), (2, 64, 5, 24, 8)])
def test_volumes_get_the_values_of_torch_in_float64(shape, monkeypatch):
    x, weight, bias = maps(*shape), maps(40, shape[1], 3, 3, 3) / 50, maps(40)
    expected = torch.conv3d(x.double(), weight.double(), bias.double(), padding=1)
    monkeypatch.delattr(torch, "conv3d")
    torch.testing.assert_close(VolumeConv(weight, bias)(x).double(), expected, rtol=0, atol=2e-5)


@pytest.mark.parametrize(
    "form", [{"stride": 2}, {"dilation": 2}, {"padding": 0}, {"groups": 2}, {"padding_mode": "reflect"}, {"kernel": 5}]
)
def test_other_kinds_of_layer_are_left_alone(form):
    plain, fast = plain_and_fast(**form)
    assert torch.equal(fast(maps(2, 32, 16, 16)), plain(maps(2, 32, 16, 16)))


def test_maps_that_are_not_whole_cells_of_float32_get_the_plain_convolution():
    plain, fast = plain_and_fast()
    assert torch.equal(fast(maps(2, 32, 16, 18)), plain(maps(2, 32, 16, 18)))
    x = maps(2, 32, 16, 16)
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(fast(x), plain(x))
    assert torch.equal(fast.double()(x.double()), plain.double()(x.double()))


def test_weights_keep_their_names_and_can_be_trained_again():
    plain, fast = plain_and_fast()
    x = maps(2, 32, 16, 16)
    fast(x)
    assert list(fast.state_dict()) == list(plain.state_dict())
    for network in plain, fast:
        network.requires_grad_()(x).square().mean().backward()
        torch.optim.SGD(network.parameters(), 1.0).step()
        network.requires_grad_(False)
    torch.testing.assert_close(fast(x), plain(x), rtol=0, atol=2e-5)


def test_the_bundled_generator_draws_what_its_plain_layers_draw():
    pack, plain = load_pack("pancancer", "cpu"), load_pack("pancancer", "cpu")
    plain.generator = load_generator(pack.folder / "generator")
    features = (pack.generator.feature_mean + pack.generator.feature_scale * maps(8, 768) / 2).numpy()
    expected = plain.reconstruct(features)
    for together in False, True:
        levels = np.abs(pack.reconstruct(features, together=together).astype(int) - expected)
        assert levels.max() <= 1
        assert levels.mean() < 1e-3


def test_a_generator_first_used_in_inference_mode_still_gives_gradients():
    pack, features = load_pack("pancancer", "cpu"), maps(1, 768)
    with torch.inference_mode():
        pack.reconstruct(features)
    (slope,) = torch.autograd.grad(pack.generator(features.requires_grad_()).square().sum(), features)
    assert slope.isfinite().all()
    assert slope.any()
