import dataclasses
import hashlib
import json
import struct
import zlib
from unittest import mock

import numpy as np
import pytest
import timm
import torch
from huggingface_hub import constants
from huggingface_hub.errors import GatedRepoError, LocalEntryNotFoundError
from safetensors.torch import save_file
from torchvision.transforms.v2 import functional

from vbiopsy.classifiers.backbones import load_backbone
from vbiopsy.core.errors import InputError
from vbiopsy.histology.bags import read_bag
from vbiopsy.histology.extractors import PUBLISHED, dinov2, load_extractor, published_space, timm_space
from vbiopsy.histology.extractors import weights as weights_module
from vbiopsy.histology.extractors.networks import load_frozen_network, load_network
from vbiopsy.histology.extractors.weights import weights_digest
from vbiopsy.histology.stain import normalize_stain
from vbiopsy.histology.tiles import read_tile

TILES = np.random.default_rng(0).integers(0, 256, (3, 48, 48, 3), np.uint8)


@pytest.fixture(scope="module")
def tensors():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return timm.create_model("test_vit", img_size=32).state_dict()


@pytest.fixture
def weights(tensors, tmp_path):
    save_file(tensors, tmp_path / "vit.safetensors")
    return tmp_path / "vit.safetensors"


def small_space(weights, **fields):
    return timm_space("test_vit", **{"tile_um": 48, "tile_px": 48, "input_px": 32, "weights": weights} | fields)


def filled_by_rule(keys):
    tensors = {}
    for key, about in keys.items():
        if not about["filled"]:
            tensors[key] = torch.zeros(about["shape"], dtype=getattr(torch, about["dtype"].removeprefix("torch.")))
            continue
        values = 2 * np.random.default_rng(zlib.crc32(key.encode())).random(about["shape"]) - 1
        if values.ndim >= 2:
            values *= np.sqrt(3 / np.prod(about["shape"][1:]))
        else:
            values = 1 + 0.5 * values if key.endswith(("weight", "running_var")) else 0.1 * values
        tensors[key] = torch.from_numpy(values.astype(np.float32))
    return tensors


@pytest.mark.parametrize("name", ["ctranspath", "retccl"])
def test_published_extractor_matches_the_original_code(name, shared, tmp_path):
    fixtures = shared / "fixtures/extractors"
    tensors = filled_by_rule(json.loads((fixtures / f"{name}_keys.json").read_text()))
    torch.save({"model": tensors} if name == "ctranspath" else tensors, tmp_path / "weights.pth")
    extractor = load_extractor(published_space(name), tmp_path / "weights.pth")
    inputs, reference = np.load(fixtures / "inputs.npz"), np.load(fixtures / f"{name}_reference.npz")

    images = torch.from_numpy(inputs["images_224"]).permute(0, 3, 1, 2) / 255
    found = {
        "features_tile_512": extractor.embed(inputs["tile_512"][None]),
        "features_224": extractor.network((images - extractor.mean) / extractor.std).numpy(),
    }
    for key, features in found.items():
        assert np.abs(features - reference[key]).max() < 2e-5 * max(1, np.abs(reference[key]).max())


def test_ctranspath_embeds_slideflows_tiles_as_slideflow_did(shared, tmp_path):

    fixtures = shared / "fixtures"
    save_file(
        filled_by_rule(json.loads((fixtures / "extractors/ctranspath_keys.json").read_text())),
        tmp_path / "w.safetensors",
    )
    tiles = []
    for record in (fixtures / "slideflow_data/slide00.tfrecords").read_bytes().split(b"\x89PNG")[1:]:
        (tmp_path / "tile.png").write_bytes(b"\x89PNG" + record)
        tiles.append(read_tile(tmp_path / "tile.png"))
    bag = read_bag(fixtures / "slideflow_data/bags/slide00.pt")

    features = load_extractor(bag.space, tmp_path / "w.safetensors").embed(np.stack(tiles))

    assert np.abs(features - bag.features).max() < 2e-5 * max(1, np.abs(bag.features).max())


@pytest.mark.parametrize(
    ("name", "blocks", "heads", "shapes"),
    [
        ("uni", 24, 16, {"pos_embed": (1, 197, 1024), "blocks.0.mlp.fc1.weight": (4096, 1024)}),
        ("uni2", 24, 24, {"pos_embed": (1, 256, 1536), "reg_token": (1, 8, 1536)}),
        ("hoptimus0", 40, 24, {"pos_embed": (1, 256, 1536), "reg_token": (1, 4, 1536)}),
    ],
)
def test_gated_transformers_have_the_published_shapes(name, blocks, heads, shapes):
    with torch.device("meta"):
        network = PUBLISHED[name].build()
        output = network(torch.empty(1, 3, 224, 224))
    found = {key: tuple(tensor.shape) for key, tensor in network.state_dict().items()}
    if name != "uni":
        shapes = shapes | {"blocks.0.mlp.fc1.weight": (8192, 1536), "blocks.0.mlp.fc2.weight": (1536, 4096)}
    layers = "norm1", "attn.qkv", "attn.proj", "ls1", "norm2", "mlp.fc1", "mlp.fc2", "ls2"

    assert shapes.items() <= found.items()
    assert {key.rpartition(".")[0] or key for key in found} - {"reg_token"} == {
        *("cls_token", "pos_embed", "patch_embed.proj", "norm"),
        *(f"blocks.{block}.{layer}" for block in range(blocks) for layer in layers),
    }
    assert (network.blocks[0].attn.num_heads, network.global_pool) == (heads, "token")
    assert output.shape == (1, published_space(name).feature_dim)


def test_hoptimus_sees_the_central_crop_with_its_own_mean_and_deviation(tmp_path, monkeypatch):
    def build():
        return timm.create_model("test_vit", img_size=224, num_classes=0)

    network = build().eval()
    torch.save(network.state_dict(), tmp_path / "pytorch_model.bin")
    monkeypatch.setitem(
        PUBLISHED, "hoptimus0", dataclasses.replace(PUBLISHED["hoptimus0"], build=build, feature_dim=64)
    )
    tile = np.random.default_rng(0).integers(0, 256, (1, 512, 512, 3), np.uint8)
    crop = torch.from_numpy(tile[:, 144:368, 144:368]).permute(0, 3, 1, 2) / 255
    expected = network(functional.normalize(crop, (0.707223, 0.578729, 0.703617), (0.211883, 0.230117, 0.177517)))

    features = load_extractor(published_space("H-optimus-0"), tmp_path / "pytorch_model.bin").embed(tile)

    np.testing.assert_allclose(features, expected.detach(), atol=1e-5)


@pytest.mark.parametrize("fit", ["crop", "resize"])
def test_timm_model_gives_what_timm_and_torchvision_give(fit, weights, tensors):
    model = timm.create_model("test_vit", img_size=32).eval()
    model.load_state_dict(tensors)
    model.reset_classifier(0)
    images = torch.from_numpy(TILES).permute(0, 3, 1, 2) / 255
    images = functional.center_crop(images, 32) if fit == "crop" else functional.resize(images, 32, antialias=False)
    expected = model(functional.normalize(images, model.pretrained_cfg["mean"], model.pretrained_cfg["std"]))

    features = load_extractor(small_space(weights, fit=fit), weights).embed(TILES)

    np.testing.assert_allclose(features, expected.detach(), atol=1e-5)


def test_extractor_is_frozen_and_its_gradient_reaches_only_the_window(weights):
    extractor = load_extractor(small_space(weights), weights).train()
    images = torch.linspace(-1, 1, 3 * 48 * 48).reshape(1, 3, 48, 48).requires_grad_()
    extractor(images)[0, 0].backward()

    assert not extractor.network.training
    assert not any(parameter.requires_grad for parameter in extractor.parameters())
    assert images.grad[..., 8:40, 8:40].count_nonzero() == images.grad.count_nonzero() == 3 * 32 * 32
    assert torch.equal(extractor(images), extractor(images[..., 8:40, 8:40]))


def test_stain_is_normalized_before_the_extractor_unless_declined(weights):
    plain, stained = (load_extractor(small_space(weights, stain=stain), weights) for stain in ("none", "reinhard"))
    normalized = np.stack([normalize_stain(tile, "reinhard") for tile in TILES])

    np.testing.assert_array_equal(stained.embed(TILES), plain.embed(normalized))
    np.testing.assert_array_equal(stained.embed(TILES, normalize=False), plain.embed(TILES))


@pytest.mark.parametrize("tiles", [TILES / 255, TILES[0], TILES.transpose(0, 3, 1, 2), TILES[:, :40]])
def test_tiles_in_another_layout_are_refused(tiles, weights):
    with pytest.raises(InputError, match=r"uint8 \[n, h, w, 3\]"):
        load_extractor(small_space(weights), weights).embed(tiles)


def test_loading_leaves_the_global_random_state_alone(weights):
    before = torch.get_rng_state()
    load_extractor(small_space(weights), weights)
    assert torch.equal(before, torch.get_rng_state())


def test_digest_is_the_documented_hash():
    expected = hashlib.sha256(b"a:\n" + struct.pack("<f", 3) + b"b:1,2\n" + struct.pack("<2f", 1, 2)).hexdigest()
    assert weights_digest({"b": torch.tensor([[1.0, 2.0]]), "a": torch.tensor(3.0)}) == expected


def test_digest_depends_on_neither_the_file_format_nor_the_input_size(weights, tensors, tmp_path):
    wrapped = {f"module.{key}": value for key, value in reversed(tensors.items())}
    torch.save({"state_dict": wrapped | {"steps": torch.tensor(5)}, "epoch": 3}, tmp_path / "vit.pth")

    assert small_space(tmp_path / "vit.pth", input_px=48).weights_digest == small_space(weights).weights_digest


def test_other_weights_than_the_spaces_are_refused(weights, tensors):
    space = small_space(weights)
    save_file(tensors | {"norm.bias": tensors["norm.bias"] + 1e-6}, weights)
    with pytest.raises(InputError, match="not those of this feature space"):
        load_extractor(space, weights)


@pytest.mark.parametrize(("drop", "add"), [("blocks.1.mlp.fc1.bias", None), (None, "blocks.9.norm1.bias")])
def test_weights_of_another_architecture_are_refused(drop, add, weights, tensors):
    changed = {key: value for key, value in tensors.items() if key != drop} | ({add: torch.ones(64)} if add else {})
    save_file(changed, weights)
    with pytest.raises(InputError, match=drop or add):
        small_space(weights)


def test_weights_file_that_would_run_code_is_refused(tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save({"norm.bias": Touch()}, tmp_path / "vit.pth")
    with pytest.raises(InputError, match="more than plain tensors"):
        small_space(tmp_path / "vit.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["vit.safetensors", "vit.pth"])
def test_weights_file_cut_short_is_refused(name, tensors, tmp_path):
    path = tmp_path / name
    (torch.save if name.endswith("pth") else save_file)(tensors, path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="cut short"):
        small_space(path)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty hub cache, and a stand-in for the network."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(weights_module, "hf_hub_download", download := mock.Mock())
    return download


def cache(tmp_path, repository):
    folder = tmp_path / "hub" / f"models--{repository.replace('/', '--')}"
    (folder / "snapshots/abc").mkdir(parents=True)
    (folder / "refs").mkdir()
    (folder / "refs/main").write_text("abc")
    return folder / "snapshots/abc"


def test_cached_weights_load_without_the_network(hub, weights, tensors, tmp_path):
    save_file(tensors, cache(tmp_path, "timm/test_vit.r160_in1k") / "model.safetensors")

    assert small_space(None) == small_space(weights)
    hub.assert_not_called()


def test_hub_model_is_built_from_its_own_configuration(hub, tensors, tmp_path):
    folder = cache(tmp_path, "lab/model")
    torch.save(tensors, folder / "pytorch_model.bin")
    config = {"architecture": "test_vit", "pretrained_cfg": {"mean": [0.7, 0.6, 0.7], "fixed_input_size": True}}
    (folder / "config.json").write_text(json.dumps(config))

    extractor = load_extractor(timm_space("hf-hub:lab/model", tile_um=32, tile_px=32))

    assert extractor.mean.flatten().tolist() == pytest.approx([0.7, 0.6, 0.7])
    hub.assert_not_called()


def test_gated_model_says_how_to_get_access(hub):
    hub.side_effect = GatedRepoError("401", response=mock.MagicMock())
    with pytest.raises(InputError, match=r"ask for access at https://huggingface.co/MahmoodLab/UNI.*hf auth login"):
        load_extractor(published_space("uni"))


@pytest.mark.parametrize("name", PUBLISHED)
def test_unreachable_hub_points_to_a_local_file(name, hub):
    hub.side_effect = LocalEntryNotFoundError("offline")
    with pytest.raises(InputError, match="extractor_weights"):
        load_extractor(published_space(name))


def test_a_backbone_that_cannot_be_fetched_points_to_its_own_option(hub):
    hub.side_effect = LocalEntryNotFoundError("offline")
    with pytest.raises(
        InputError, match=r"with network access, or give a local copy of the weights file \(--weights\)$"
    ):
        load_backbone("uni", 224, None)


def test_unknown_names_are_refused_with_the_choices():
    with pytest.raises(InputError, match="ctranspath, retccl"):
        published_space("virchow")
    with pytest.raises(InputError, match="timm has no model"):
        timm_space("nothing", tile_um=1, tile_px=32)


@pytest.mark.parametrize(("blocks", "input_px"), [("", 112), ("@6", 112), ("@2", 224)])
def test_the_bundled_packs_extractor_gives_timms_values_and_gradients(blocks, input_px):
    name = f"timm:{dinov2.MODEL}{blocks}"
    own, timms = (load(name, input_px, None) for load in (load_frozen_network, load_network))
    assert isinstance(own.module, dinov2.SmallDinov2)
    assert (own.digest, own.mean, own.std) == (timms.digest, timms.mean, timms.std)
    images = torch.randn(2, 3, input_px, input_px, generator=torch.Generator().manual_seed(0), requires_grad=True)
    found, expected = (network.module.eval()(images) for network in (own, timms))
    with torch.no_grad():  # torch's layer then takes another path
        torch.testing.assert_close(own.module(images), expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    slope, expected_slope = (torch.autograd.grad(features[:, 0].sum(), images)[0] for features in (found, expected))
    assert (slope - expected_slope).norm() < 1e-4 * expected_slope.norm()
