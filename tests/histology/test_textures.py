import hashlib

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file

from tests.support.cli import vbiopsy
from tests.support.indexes import TINY_TEXTURES, patterned, tiny_cnn, write_patterns
from tests.support.packs import tiny_pack
from vbiopsy.apps.slides import embed as embedding
from vbiopsy.core.errors import InputError
from vbiopsy.histology.bags import read_bag
from vbiopsy.histology.extractors import load_extractor
from vbiopsy.histology.extractors.naming import named_extractor, texture_layers
from vbiopsy.histology.extractors.textures import CompactBilinear, maclaurin_signs
from vbiopsy.runs.executors.outcome import attempt

TILES = np.stack([patterned(kind) for kind in ("dots", "stripes", "plain")])


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return tiny_cnn(tmp_path_factory.mktemp("cnn")).histology.extractor_weights


@pytest.mark.parametrize("side", [3, 12], ids=["fewer positions than channels", "more"])
def test_compact_pooling_approximates_exact_bilinear_pooling(side):
    random = torch.Generator().manual_seed(0)
    maps = (torch.randn(20, 48, side, side, generator=random) + torch.randn(20, 48, 1, 1, generator=random)).relu()
    grams = (torch.einsum("nchw,ndhw->ncd", maps, maps) / side**2).flatten(1)
    compact, norms = CompactBilinear(48)(maps), grams.norm(dim=1)

    errors = (compact @ compact.T - grams @ grams.T) / torch.outer(norms, norms)

    assert errors.abs().mean() < (8 / 1024) ** 0.5  # the estimator's largest standard error
    assert np.corrcoef(torch.pdist(compact), torch.pdist(grams))[0, 1] > 0.97


def test_the_projection_never_changes():
    signs = maclaurin_signs(128)

    assert signs.shape == (2, 1024, 128)
    assert hashlib.sha256(signs.numpy().astype("i1").tobytes()).hexdigest()[:16] == "adf1a0db247e9adf"


def test_textures_follow_the_papers_definition(weights):
    model, seen = timm.create_model("test_resnet", num_classes=0).eval(), []
    model.load_state_dict(load_file(weights))
    model.layer1.register_forward_hook(lambda _, __, maps: seen.append(maps.detach().double().numpy()))
    mean, std = (np.array(model.pretrained_cfg[key]) for key in ("mean", "std"))
    model(torch.tensor((TILES / 255 - mean) / std).permute(0, 3, 1, 2).float())
    first, second = maclaurin_signs(seen[0].shape[1]).numpy()
    pooled = (np.einsum("dc,nchw->ndhw", first, seen[0]) * np.einsum("dc,nchw->ndhw", second, seen[0])).mean((2, 3))
    roots = np.sign(pooled) * np.sqrt(np.abs(pooled))

    found = named_extractor(TINY_TEXTURES, tile_px=32, weights=weights).embed(TILES)

    np.testing.assert_allclose(found, roots / np.linalg.norm(roots, axis=1, keepdims=True), atol=2e-4)


def test_layers_computed_together_equal_each_alone_even_before_an_in_place_activation(weights):
    layers = ["bn1", "layer2"]
    together = texture_layers("timm:test_resnet", layers, tile_px=32, weights=weights).embed(TILES)

    alone = [texture_layers("test_resnet", [one], tile_px=32, weights=weights).embed(TILES) for one in layers]

    np.testing.assert_allclose(together, np.hstack(alone), atol=1e-6)


def test_the_space_names_the_middle_layer_and_loads_again(weights):
    extractor = named_extractor("texture:test_resnet", tile_px=32, weights=weights)

    assert (extractor.space.extractor, extractor.space.feature_dim) == ("texture:test_resnet@layer2", 1024)
    np.testing.assert_array_equal(load_extractor(extractor.space, weights).embed(TILES), extractor.embed(TILES))
    with pytest.raises(InputError, match="another feature space"):
        extractor.space.require_same(named_extractor(TINY_TEXTURES, None, 32, weights).space, ours="a", theirs="b")


def test_gradients_are_finite_even_where_no_unit_is_active(weights):
    images = torch.stack([torch.zeros(3, 32, 32), torch.tensor(TILES[0] / 255).permute(2, 0, 1).float()])
    images.requires_grad_()

    named_extractor(TINY_TEXTURES, tile_px=32, weights=weights)(images)[:, 0].sum().backward()

    assert images.grad.isfinite().all()
    assert images.grad.abs().sum() > 0


@pytest.mark.parametrize(
    ("layer", "message"), [("conv9", "no layer named 'conv9'.*layer2"), ("global_pool", "not maps")]
)
def test_an_unusable_layer_is_refused(weights, layer, message):
    with pytest.raises(InputError, match=message):
        named_extractor(f"texture:test_resnet@{layer}", tile_px=32, weights=weights)


def test_embed_writes_bags_of_textures_with_no_pack(weights, tmp_path, monkeypatch):
    monkeypatch.setattr(embedding, "run_each", lambda work, jobs, *_, **__: ((j, attempt(work, j)) for j in jobs))
    (tmp_path / "config.yaml").write_text(f"histology: {{extractor_weights: '{weights}'}}")
    command = "embed", write_patterns(tmp_path / "tiles", [0]), "--out", tmp_path / "out", "--extractor", TINY_TEXTURES

    ran = vbiopsy(*command, "--tile-um", 40, "--tile-px", 32, "--config", tmp_path / "config.yaml")
    bag = read_bag(tmp_path / "out/bags/tiles.h5")

    assert ran.status == 0, ran.output
    assert (bag.space.extractor, bag.space.tile_um, bag.features.shape) == (TINY_TEXTURES, 40, (6, 1024))
    assert "not both" in vbiopsy(*command, "--pack", tiny_pack(tmp_path / "pack").folder).output
