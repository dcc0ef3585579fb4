"""The networks against what the original code computed from the same snapshots."""

import numpy as np
import pytest
import torch

from vbiopsy.gan.discriminator import Discriminator
from vbiopsy.gan.records import read_records
from vbiopsy.gan.snapshot import read_snapshot
from vbiopsy.learn.pixels import to_uint8


@pytest.fixture(params=["tiny_histoxgan", "variant_modern"])
def path(request, shared):
    return shared / "fixtures" / "stylegan" / f"{request.param}.pkl"


@pytest.fixture
def reference(path):
    with np.load(path.with_name(f"{path.stem}_reference.npz")) as arrays:
        return {name: torch.from_numpy(arrays[name]) for name in arrays}


@pytest.fixture
def generator(path):
    return read_snapshot(path).generator


def assert_matches(found, expected, tolerance=2e-5):
    torch.testing.assert_close(found, expected, rtol=0, atol=tolerance * max(1, expected.abs().max().item()))


def test_styles_and_images(generator, reference):
    assert_matches(generator.styles(reference["z"]), reference["ws"])
    assert_matches(generator(reference["z"]), reference["img_const"])
    levels = to_uint8(generator(reference["z"])).astype(int) - reference["img_const_uint8"].numpy()
    assert np.abs(levels).max() <= 1
    assert (levels != 0).mean() < 0.01


def test_images_without_noise(generator, reference):
    for conv in generator.convs:
        conv.noise_strength.zero_()
    assert_matches(generator(reference["z"]), reference["img_none"])


@pytest.mark.parametrize(("styles", "tolerance"), [("ws_mixed", 2e-5), ("ws_large", 1e-4)])
def test_each_layer_takes_its_own_style_and_clips(generator, reference, styles, tolerance):
    found = generator.synthesize(reference["z"][: len(reference[styles])], reference[styles])
    assert_matches(found, reference[f"img_{styles}"], tolerance)


def test_truncation_uses_the_stored_mean_style(generator, reference):
    z = reference["z"][:1]
    styles = generator.mean_style.lerp(generator.styles(z), 0.7)
    assert_matches(generator.synthesize(z, styles), reference["img_const_psi07"])


def test_the_unaveraged_generator_is_another_network(path, reference):
    assert_matches(read_snapshot(path, "G").generator(reference["z"][:1]), reference["img_const_G_not_ema"])


def test_gradient_to_the_features(generator, reference):
    z = reference["z"][:1].requires_grad_()
    images = generator(z)
    (images * reference["grad_probe"]).sum().backward()
    assert_matches(images.detach(), reference["img_const"][:1])
    assert_matches(z.grad.reshape(reference["grad_z"].shape), reference["grad_z"])


def test_discriminator(path, generator, reference):
    with path.open("rb") as file:
        record = read_records(file)["D"]
    clamp = record.modules()["b4.conv"].state["conv_clamp"]
    discriminator = Discriminator(generator.architecture.model_copy(update={"clamp": clamp}))
    weights = {}
    for name, tensor in record.tensors():
        block, layer = name.split(".", 1)
        depth = generator.resolution.bit_length() - int(block[1:]).bit_length()
        if "resample_filter" not in layer:
            outside_blocks = block == "b4" or "fromrgb" in layer
            weights[layer.replace("fromrgb", "from_rgb") if outside_blocks else f"blocks.{depth}.{layer}"] = (
                tensor.load()
            )
    discriminator.load_state_dict(weights)
    images = torch.cat([reference["img_const"], 0.5 * reference["img_none"].flip(0)])
    for count in (1, 4, 8):
        assert_matches(discriminator(images[:count]).detach(), reference[f"d_logits_{count}"].flatten())
