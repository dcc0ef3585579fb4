import numpy as np
import pandas as pd
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

from tests.support.cli import vbiopsy
from vbiopsy.gan import fast_recipe, generator
from vbiopsy.packs.pack import load_pack
from vbiopsy.workflows.training import generator_fit


@pytest.fixture
def train(tmp_path, monkeypatch):
    """The command, on three tiles and narrow networks that need no download."""
    monkeypatch.setattr(generator, "published_channels", lambda _: (8, 8, 8))
    monkeypatch.setattr(fast_recipe, "CHANNELS", (8, 8, 8))
    monkeypatch.setattr(generator_fit, "CRITIC_BACKBONE", "timm:test_resnet")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        save_file(timm.create_model("test_resnet").state_dict(), weights := tmp_path / "weights.safetensors")
    (tmp_path / "config.yaml").write_text(f"histology:\n  extractor_weights: {weights}\n")
    (tmp_path / "tiles").mkdir()
    for number, tile in enumerate(np.random.default_rng(0).integers(256, size=(3, 20, 20, 3), dtype=np.uint8)):
        Image.fromarray(tile).save(tmp_path / "tiles" / f"{number}.png")
    return lambda *options: vbiopsy(
        *("train", "generator", tmp_path / "tiles", "--out", tmp_path / "out", "--config", tmp_path / "config.yaml"),
        *("--extractor", "timm:test_resnet", "--critic-weights", weights, "--tile-px", 16),
        *("--images", 4, "--batch", 2, "--pool", 4, "--no-half-precision", *options),
    )


def test_bad_images_are_named_and_the_rest_become_a_pack(train, tmp_path):
    (tmp_path / "tiles" / "cut.png").write_bytes((tmp_path / "tiles" / "0.png").read_bytes()[:200])
    Image.new("RGB", (30, 20)).save(tmp_path / "tiles" / "oblong.png")
    ran = train("--tile-um", 8)
    assert ran.status == 1, ran.output
    assert "from 3 images" in ran.output
    assert all(name in (tmp_path / "out" / "report.html").read_text() for name in ("cut.png", "oblong.png"))
    pack = load_pack(tmp_path / "out" / "pack", "cpu")
    assert (pack.space.tile_um, pack.space.window_px) == (8, 14)
    assert pack.reconstruct(pack.embed(np.zeros((2, 16, 16, 3), np.uint8))).shape == (2, 16, 16, 3)


def test_a_training_is_extended_only_with_the_same_settings_and_never_over_its_pack(train, tmp_path):
    options = "--tile-um", 8, "--mpp", 0.5, "--recipe", "paper"
    assert train(*options).status == 0
    assert "never overwritten" in train(*options, "--images", 6).output
    (tmp_path / "out" / "pack").rename(tmp_path / "first")
    assert "other tiles, extractor, seed or settings" in train(*options, "--images", 6, "--seed", 1).output
    assert train(*options, "--images", 6).status == 0
    assert pd.read_csv(tmp_path / "out" / "progress" / "history.csv")["images"].tolist() == [4, 6]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "--tile-um"),
        (("--tile-um", 8, "--tile-px", 100), "got 100"),
        (("--tile-um", 8, "--recipe", "best"), "'paper' or 'stylegan'"),
        (("--tile-um", 8, "--feature-weight", 3), "belongs to the paper recipe"),
        (("--tile-um", 400, "--mpp", 0.5), "a tile is 800 px"),
        (("--tile-um", 8, "--critic-weights", "absent.safetensors"), "--critic-weights"),
    ],
)
def test_bad_options_are_refused(train, options, message):
    ran = train(*options)
    assert ran.status == 2
    assert message in ran.output
