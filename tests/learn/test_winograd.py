import copy
import pickle
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch import nn

from vbiopsy.core.device import HAS_ONEDNN
from vbiopsy.learn import packed, steady, winograd
from vbiopsy.learn.seeding import seeded
from vbiopsy.learn.steady import SteadyLayers
from vbiopsy.learn.winograd import VolumeConv
from vbiopsy.packs.pack import load_pack


def layer_of(inputs=32, bias=True):
    with seeded():
        return nn.Conv2d(inputs, 40, 3, padding=1, bias=bias)


def convolve(layer, x):
    return SteadyLayers().convolve(layer, x)


def maps(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(1))


@pytest.mark.parametrize("shape", [(9, 32, 4, 4), (1, 33, 8, 20), (2, 33, 8, 20), (3, 37, 24, 4), (5, 64, 32, 32)])
@pytest.mark.parametrize("bias", [False, True])
@torch.inference_mode()
def test_maps_get_the_values_of_torch_in_float64(shape, bias, monkeypatch):
    layer, x = layer_of(shape[1], bias), maps(*shape)
    expected = copy.deepcopy(layer).double()(x.double())
    monkeypatch.setattr(winograd, "_convolve", spy := Mock(wraps=winograd._convolve))
    if HAS_ONEDNN:  # without it, the products are plain convolutions
        monkeypatch.delattr(torch, "conv2d")
    torch.testing.assert_close(convolve(layer, x).double(), expected, rtol=0, atol=2e-5)
    assert spy.called == (shape != (1, 33, 8, 20))  # which is too small to gain


@pytest.mark.parametrize("shape", [(2, 32, 1, 12, 12), (1, 35, 2, 8, 20), (2, 64, 5, 24, 8), (1, 32, 17, 12, 12)])
@torch.inference_mode()
def test_volumes_get_the_values_of_torch_in_float64(shape, monkeypatch):
    x, weight, bias = maps(*shape), maps(40, shape[1], 3, 3, 3) / 50, maps(40)
    expected = torch.conv3d(x.double(), weight.double(), bias.double(), padding=1)
    monkeypatch.delattr(torch, "conv3d")
    torch.testing.assert_close(VolumeConv(weight, bias)(x).double(), expected, rtol=0, atol=2e-5)


def test_what_the_method_cannot_do_gets_the_plain_convolution():
    layer, x, ragged = layer_of(), maps(2, 32, 16, 16), maps(2, 32, 16, 18)
    slopes = [torch.autograd.grad(y.square().sum(), layer.weight)[0] for y in (convolve(layer, x), layer(x))]
    assert torch.equal(*slopes)
    with torch.no_grad():
        assert torch.equal(convolve(layer, ragged), layer(ragged))
        with torch.autocast("cpu", torch.bfloat16):
            assert torch.equal(convolve(layer, x), layer(x))
        assert torch.equal(convolve(layer.double(), x.double()), layer(x.double()))


@pytest.mark.parametrize("count", [1, 2])
@torch.no_grad()
def test_a_processor_without_onednn_gets_the_same_values(count, monkeypatch):
    monkeypatch.setattr(packed, "HAS_ONEDNN", False)
    layer, x = layer_of(), maps(count, 32, 16, 16)
    torch.testing.assert_close(convolve(layer, x), layer(x), rtol=0, atol=2e-5)


@torch.no_grad()
def test_what_a_layer_gives_does_not_depend_on_the_shapes_that_it_had_before():
    layer, shapes = layer_of(), [(count, 32, side, side) for count in (1, 9) for side in (4, 8, 32)]
    found = [convolve(layer, maps(*shape)) for shape in shapes]
    assert all(torch.equal(y, convolve(layer_of(), maps(*shape))) for y, shape in zip(found, shapes, strict=True))


@pytest.mark.parametrize("count", [1, 2])
@torch.no_grad()
def test_weights_that_change_unannounced_are_used(count):
    layer, x = layer_of(), maps(count, 32, 16, 16)
    convolve(layer, x)
    layer.weight.data.mul_(0.5)
    torch.testing.assert_close(convolve(layer, x), layer(x), rtol=0, atol=2e-5)


@pytest.fixture
def pack():
    return load_pack("pancancer", "cpu")


def features_of(pack, count):
    return pack.generator.feature_mean + pack.generator.feature_scale * maps(count, 768) / 2


@pytest.mark.parametrize("together", [False, True])
def test_the_bundled_generator_draws_what_its_plain_layers_draw(pack, together, monkeypatch):
    features = features_of(pack, 8)
    found = pack.reconstruct(features, together=together)
    assert pack.generator.painter.widen in steady._prepared
    monkeypatch.setattr(steady, "is_inference", lambda _: False)
    levels = np.abs(found.astype(int) - pack.reconstruct(features, together=together))
    assert levels.max() <= 1
    assert levels.mean() < 1e-3


def test_drawing_leaves_the_generator_a_plain_torch_module(pack):
    features, size = features_of(pack, 2), len(pickle.dumps(pack.generator))
    pack.reconstruct(features, together=True)
    assert len(pickle.dumps(pack.generator)) < 1.01 * size
    with torch.no_grad():
        assert torch.func.grad(lambda z: pack.generator(z).square().sum())(features).any()
