import json
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from scipy.signal import convolve2d, correlate2d
from torch.utils.flop_counter import FlopCounterMode

from tests.support.generators import random_features, tiny_generator
from vbiopsy.core.errors import InputError
from vbiopsy.gan import generator as generator_module
from vbiopsy.gan import layers
from vbiopsy.gan.generator import Generator
from vbiopsy.gan.stored import load_generator, save_generator
from vbiopsy.learn import winograd
from vbiopsy.learn.pixels import to_uint8

DERIVED = {"standardize": True, "layout_maps": 3, "clamp": None}
both_kinds = pytest.mark.parametrize("variations", [{"clamp": 2.0}, DERIVED], ids=["published", "derived"])


def crop(images, window_px):
    start = (images.shape[-1] - window_px) // 2
    return images[..., start : start + window_px, start : start + window_px]


@pytest.mark.parametrize("up", [False, True])
def test_a_styled_layer_equals_its_definition(up):
    layer = tiny_generator(clamp=2.0).double().convs[4 - up]
    rng, side = np.random.default_rng(0), 12 if up else 6
    x, style, noise = rng.normal(size=(layer.weight.shape[1], 6, 6)), rng.normal(size=10), rng.normal(size=(side, side))
    filters = (
        layer.weight.numpy()
        * (layer.affine.weight.numpy() @ style / 10**0.5 + layer.affine.bias.numpy())[:, None, None]
    )
    filters /= np.sqrt((filters**2).sum((1, 2, 3), keepdims=True))

    def filtered(plane, taps):
        if not up:
            return correlate2d(plane, taps, "same")
        spread = convolve2d(np.kron(plane, [[1, 0], [0, 0]])[:-1, :-1], taps)
        return convolve2d(np.pad(spread, 1), np.outer([1, 3, 3, 1], [1, 3, 3, 1]) / 16, "valid")

    summed = np.array([sum(map(filtered, x, row)) for row in filters])
    summed += layer.noise_strength.item() * noise + layer.bias.numpy()[:, None, None]
    expected = (2**0.5 * np.maximum(summed, 0.2 * summed)).clip(-2, 2)
    inputs = [torch.from_numpy(array) for array in (x[None], style[None], noise[None, :, :, None])]
    for wants_gradient in False, True:
        found = layer(inputs[0].requires_grad_(wants_gradient), *inputs[1:])
        np.testing.assert_allclose(found[0].detach(), expected, atol=1e-6)


@both_kinds
def test_every_window_has_the_values_and_gradients_of_the_whole_tile(variations):
    generator, z = tiny_generator(**variations).double(), random_features(2).double().requires_grad_()
    whole = generator(z)
    for window_px in 1, 2, 7, *range(14, 33, 2), 31:
        window, expected = generator(z, window_px), crop(whole, window_px)
        torch.testing.assert_close(window, expected, rtol=0, atol=1e-11)
        gradients = [torch.autograd.grad(image.sin().sum(), z, retain_graph=True) for image in (window, expected)]
        torch.testing.assert_close(*gradients, rtol=1e-9, atol=1e-9)


@both_kinds
def test_gradients_equal_finite_differences(variations):
    generator = tiny_generator(resolution=8, **variations).double()
    assert torch.autograd.gradcheck(generator, random_features(1).double().requires_grad_(), fast_mode=True)


@both_kinds
@pytest.mark.parametrize("band_bytes", [1, 3000, 2**23])
def test_drawing_singly_and_in_bands_changes_nothing(variations, band_bytes, monkeypatch):
    generator, z = tiny_generator(**variations).double(), random_features(2).double()
    together = generator(z)
    monkeypatch.setattr(generator_module, "SINGLY_FROM_PX", 4)
    monkeypatch.setattr(layers, "BAND_BYTES", band_bytes)
    for window_px in 32, 30, 28, 26, 24, 21, 14:
        torch.testing.assert_close(generator(z, window_px), crop(together, window_px), rtol=0, atol=1e-11)


def test_a_wide_layer_drawn_in_winograds_strips_equals_the_plain_convolution(monkeypatch):
    monkeypatch.setattr(winograd, "_convolve", spy := Mock(wraps=winograd._convolve))
    torch.manual_seed(0)
    conv = layers.StyledConv(24, 128, 8, up=False, clamp=2.0, layout_maps=2).requires_grad_(False)
    conv.bias.normal_()
    inputs = torch.randn(1, 24, 64, 64), torch.randn(1, 8), torch.randn(1, 64, 64, 2)
    found = conv(*inputs)
    assert spy.called
    in_a_batch = conv.double()(*(torch.cat([each, each]).double() for each in inputs))
    assert (found.abs() == 2).any()
    torch.testing.assert_close(found.double(), in_a_batch[:1], rtol=0, atol=5e-5)


def test_the_published_size_and_the_work_that_its_window_saves():
    with torch.device("meta"):
        generator, z = Generator(feature_dim=768, resolution=512), torch.empty(1, 768)
    assert generator.architecture.channels == (512, 512, 512, 512, 512, 256, 128, 64)
    gflop = {}
    for window_px in 512, 224:
        with FlopCounterMode(display=False) as counter:
            assert generator.synthesize(z, generator.styles(z), window_px).shape == (1, 3, window_px, window_px)
        gflop[window_px] = counter.get_total_flops() / 1e9
    assert gflop[512] == pytest.approx(120.4, rel=0.01)
    assert gflop[224] < 0.27 * gflop[512]


@both_kinds
@pytest.mark.parametrize(("precision", "tolerance"), [(torch.bfloat16, 0.03), (torch.float16, 0.004)])
@pytest.mark.parametrize("count", [1, 2])
def test_half_precision_stays_close(variations, precision, tolerance, count):
    generator, z = tiny_generator(**variations), random_features(count)
    expected = generator(z)
    generator.precision = precision
    found = generator(z)
    assert found.dtype == torch.float32
    assert 0 < (found - expected).norm() / expected.norm() < tolerance


def test_float16_does_not_overflow_on_large_styles_and_filters():
    generator, z = tiny_generator(), random_features(2)
    for conv in generator.convs:
        conv.weight *= 30
        conv.affine.weight *= 1e5
    expected = generator(z)
    generator.precision = torch.float16
    assert (generator(z) - expected).norm() / expected.norm() < 0.005


def test_autocast_does_not_change_a_tile():
    generator, z = tiny_generator(), random_features(2)
    with torch.autocast("cpu", torch.bfloat16):
        inside = generator(z)
    assert torch.equal(inside, generator(z))


def test_a_derived_layout_differs_between_vectors_and_not_between_calls():
    generator, z = tiny_generator(64, **DERIVED), random_features(24, 64)
    noise = generator.layout.noise(z, layer=6, side_px=32).flatten(1)
    assert noise.std().item() == pytest.approx(1, abs=0.02)
    assert torch.corrcoef(noise).triu(1).abs().max() < 0.25
    assert torch.equal(generator(z), generator(z))


@both_kinds
def test_a_saved_generator_draws_the_same_and_loading_draws_no_random_number(variations, tmp_path):
    generator = tiny_generator(**variations)
    save_generator(generator, tmp_path)
    state = torch.get_rng_state()
    loaded = load_generator(tmp_path)
    assert torch.equal(state, torch.get_rng_state())
    assert torch.equal(loaded(random_features(2)), generator(random_features(2)))
    assert not any(parameter.requires_grad for parameter in loaded.parameters())


@pytest.mark.parametrize("change", [{"style_dim": 11}, {"layout_maps": 2}, {"channels": [8]}, {"feature_dim": 10**9}])
def test_an_architecture_that_does_not_fit_the_weights_is_refused(change, tmp_path):
    save_generator(tiny_generator(), tmp_path)
    path = tmp_path / "generator.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match="again"):
        load_generator(tmp_path)


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-9])])
def test_missing_or_cut_weights_are_refused(damage, tmp_path):
    save_generator(tiny_generator(), tmp_path)
    damage(tmp_path / "generator.safetensors")
    with pytest.raises(InputError, match=r"generator\.safetensors cannot be read.*copy or make it again"):
        load_generator(tmp_path)


def test_bad_sizes_are_refused_with_the_values_received():
    with pytest.raises(InputError, match=r"power of two.*got 100 px"):
        Generator(8, 100)
    with pytest.raises(InputError, match=r"\[n, 12\], got \[2, 13\]"):
        tiny_generator()(random_features(2, 13))
    with pytest.raises(InputError, match="32 px, got 33"):
        tiny_generator()(random_features(2), 33)


def test_levels_are_truncated_and_clamped():
    images = torch.tensor([-3, -1, 0, 0.999, 1, 3]).expand(1, 3, 1, 6)
    assert to_uint8(images)[0, 0, :, 0].tolist() == [0, 0, 127, 254, 255, 255]
