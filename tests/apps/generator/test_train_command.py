import numpy as np
import pandas as pd
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

from tests.support.cli import vbiopsy
from tests.support.packs import tiny_pack
from tests.support.processes import command, in_processes
from tests.support.slides import PURPLE, painted
from tests.support.tfrecords import flip_byte, write_tfrecords
from vbiopsy.apps.generator import fit as generator_fit
from vbiopsy.gan.stored import load_generator
from vbiopsy.histology.stain import normalize_stain
from vbiopsy.histology.tiles import read_tile
from vbiopsy.packs.pack import load_pack
from vbiopsy.report.page import Section

TILES = np.random.default_rng(0).integers(256, size=(3, 20, 20, 3), dtype=np.uint8)
BRIEFLY = "--images", 4, "--batch", 2, "--pool", 4, "--no-half-precision"
NARROW = "--tile-px", 16, "--channels", "8,8,8", "--style-dim", 8, "--mapping-layers", 1


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        state = timm.create_model("test_resnet").state_dict()
    save_file(state, path := tmp_path_factory.mktemp("resnet") / "weights.safetensors")
    return path


@pytest.fixture
def bare(tmp_path, monkeypatch):
    """The command on three tiles. It draws no curves, which take longer than the training."""
    monkeypatch.setattr(generator_fit, "CRITIC_BACKBONE", "timm:test_resnet")
    monkeypatch.setattr(generator_fit, "training_section", lambda *_: Section("Training", []))
    (tmp_path / "tiles").mkdir()
    for number, tile in enumerate(TILES):
        Image.fromarray(tile).save(tmp_path / "tiles" / f"{number}.png")
    return lambda *options: vbiopsy("train", "generator", tmp_path / "tiles", "--out", tmp_path / "out", *options)


@pytest.fixture
def train(bare, weights, tmp_path):
    """With narrow networks that need no download."""
    (config := tmp_path / "config.yaml").write_text(f"histology:\n  extractor_weights: {weights}\n")
    networks = "--config", config, "--extractor", "timm:test_resnet", "--critic-weights", weights
    return lambda *options: bare(*networks, *BRIEFLY, *NARROW, *options)


def test_bad_images_are_named_and_the_rest_become_a_pack(train, tmp_path):
    (tmp_path / "tiles" / "cut.png").write_bytes((tmp_path / "tiles" / "0.png").read_bytes()[:200])
    Image.new("RGB", (30, 20)).save(tmp_path / "tiles" / "oblong.png")
    ran = train("--tile-um", 8)
    assert ran.status == 1, ran.output
    assert "from 3 images" in ran.output
    assert all(name in (tmp_path / "out" / "report.html").read_text() for name in ("cut.png", "oblong.png"))
    pack = load_pack(tmp_path / "out" / "pack", "cpu")
    assert (pack.space.tile_um, pack.space.window_px, pack.generator.architecture.channels) == (8, 14, (8, 8, 8))
    assert pack.reconstruct(pack.embed(np.zeros((2, 16, 16, 3), np.uint8))).shape == (2, 16, 16, 3)


def test_a_training_is_extended_only_with_the_same_settings_and_never_over_its_pack(train, tmp_path):
    options = "--tile-um", 8, "--mpp", 0.5, "--recipe", "paper"
    assert train(*options).status == 0
    assert "never overwritten" in train(*options, "--images", 6).output
    (tmp_path / "out" / "pack").rename(tmp_path / "first")
    assert "other tiles, extractor, seed or settings" in train(*options, "--images", 6, "--seed", 1).output
    assert train(*options, "--images", 6, "--learning-rate", 0.5).status == 0
    assert pd.read_csv(tmp_path / "out" / "progress" / "history.csv")["images"].tolist() == [4, 6]


def test_tfrecords_train_with_the_spaces_stain_and_a_damaged_record_is_reported(train, tmp_path):
    path = write_tfrecords(tmp_path / "tiles/a.tfrecords", [tile := painted([[PURPLE]], 16)] * 2)
    flip_byte(path, -10)
    ran = train("--tile-um", 8, "--stain", "reinhard")
    assert (ran.status, "from 1 TFRecord" in ran.output, "checksum is wrong" in ran.output) == (1, True, True)
    assert load_pack(tmp_path / "out/pack", "cpu").space.stain == "reinhard"
    trained_on = read_tile(tmp_path / "out/progress/sheet-000000004.jpg")[8, 8].tolist()
    assert trained_on == pytest.approx(normalize_stain(tile, "reinhard")[0, 0].tolist(), abs=8)
    assert trained_on != pytest.approx(PURPLE, abs=30)


def test_a_divergence_leaves_a_page_that_says_so_and_no_pack(train, tmp_path):
    wild = "--learning-rate", 2000, "--patience", 1, "--checkpoint-images", 2, "--images", 100
    ran = train("--tile-um", 8, "--recipe", "paper", *wild)
    assert (ran.status, "training diverged" in ran.output) == (2, True)
    assert "Stopped: training diverged" in (tmp_path / "out/progress/index.html").read_text()
    assert not (tmp_path / "out/pack").exists()
    assert "training diverged" in train("--tile-um", 8, "--recipe", "paper", *wild).output
    (tmp_path / "out/progress/history.csv").write_text("edited")
    assert "was changed after vbiopsy wrote it" in train("--tile-um", 8, "--recipe", "paper", *wild).output


def test_a_fine_tuned_pack_keeps_its_space_scorers_and_credits(bare, tmp_path):
    source = tiny_pack(tmp_path / "source", demonstration=True)
    (source.folder / "README.md").write_text("Tiles by courtesy of a laboratory.")
    digest, options = source.digest, ("--pack", source.folder, "--patience", 0, *BRIEFLY)
    assert "tile_um is 32.0, not 8.0" in bare(*options, "--tile-um", 8).output
    assert "leave out style_dim" in bare(*options, "--style-dim", 8).output
    assert (ran := bare(*options, "--tile-um", 32)).status == 0, ran.output
    assert "Fine-tuned tiny with the paper recipe" in ran.output
    tuned = load_pack(tmp_path / "out/pack", "cpu")
    features = tuned.embed(TILES)
    assert (tuned.space, tuned.demonstration, source.digest) == (source.space, True, digest)
    pd.testing.assert_frame_equal(tuned.score(features), source.score(features))
    before, after = (pack.generator(torch.from_numpy(features)) for pack in (source, tuned))
    assert 0 < (after - before).abs().mean() < 0.3 * before.std()
    assert all(words in (tuned.folder / "README.md").read_text() for words in ("courtesy", "copied unchanged"))


def test_the_recorded_options_repeat_a_fine_tuning_whose_recipe_came_from_the_pack(bare, tmp_path):
    source = "--pack", tiny_pack(tmp_path / "source").folder
    assert (ran := bare(*source, "--patience", 0, "--r1-gamma", 3, *BRIEFLY)).status == 0, ran.output
    (tmp_path / "out").rename(first := tmp_path / "first")
    assert "recipe: paper" in (first / "config.yaml").read_text()
    assert (ran := bare(*source, "--config", first / "config.yaml")).status == 0, ran.output
    weights = [load_pack(folder / "pack", "cpu").generator.state_dict() for folder in (first, tmp_path / "out")]
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_the_extractors_copy_for_training_gives_its_features_and_leaves_it_alone(tmp_path):
    extractor = tiny_pack(tmp_path / "pack").extractor
    images = torch.rand(2, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    before = extractor(images)
    with torch.autocast("cpu", torch.bfloat16):
        quick = generator_fit.copy_for_training(extractor, torch.bfloat16, torch.device("cpu"))(images)
    assert (quick - before).abs().mean() < 0.02 * before.abs().mean()
    assert torch.equal(extractor(images), before)


def test_of_two_processes_only_the_first_writes_and_both_learn_of_its_errors(bare, tmp_path):
    (tmp_path / "tiles/1.png").write_bytes(b"damaged")

    def pair():
        options = "--recipe", "stylegan", "--tile-um", 8, *BRIEFLY, *NARROW, "--batch", 8, "--device", "cpu"
        start = "train", "generator", tmp_path / "tiles", *options, "--out"
        statuses = in_processes(command, *((tmp_path / f"{rank}.log", *start, tmp_path / rank) for rank in "01"))
        return statuses, [(tmp_path / f"{rank}.log").read_text() for rank in "01"]

    statuses, (first, second) = pair()
    assert (statuses, "1.png" in first, second) == ([1, 0], True, "")
    assert load_generator(tmp_path / "0/generator")(torch.ones(1, 8)).shape == (1, 3, 16, 16)
    assert "8 of 8 tiles" in (tmp_path / "0/progress/index.html").read_text()
    statuses, logs = pair()
    assert (statuses, ["never overwritten" in log for log in logs]) == ([2, 2], [True, True])
    assert not (tmp_path / "1").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "--tile-um"),
        (("--tile-um", 8, "--tile-px", 100), "got 100"),
        (("--tile-um", 8, "--recipe", "best"), "'paper' or 'stylegan'"),
        (("--tile-um", 8, "--recipe", "stylegan"), "uses no features"),
        (("--tile-um", 8, "--feature-weight", 3), "belongs to the paper recipe"),
        (("--tile-um", 8, "--no-ada"), "belongs to the paper recipe"),
        (("--tile-um", 8, "--channels", "8,8"), "got 16 px and widths [8, 8]"),
        (("--tile-um", 400, "--mpp", 0.5), "a tile is 800 px"),
        (("--tile-um", 8, "--critic-weights", "absent.safetensors"), "--critic-weights"),
    ],
)
def test_bad_options_are_refused(train, options, message):
    ran = train(*options)
    assert ran.status == 2
    assert message in ran.output


def test_a_sketching_pack_is_trained_and_fine_tuned_by_its_own_recipe_alone(bare, weights, tmp_path):
    (config := tmp_path / "config.yaml").write_text(f"histology:\n  extractor_weights: {weights}\n")
    common = "--config", config, "--critic-weights", weights, *BRIEFLY
    sizes = "--tile-um", 8, "--tile-px", 32, "--channels", "8,8,8,8,8", "--style-dim", 8
    ran = bare(*common, "--extractor", "timm:test_resnet", "--recipe", "sketch", *sizes)
    assert ran.status == 0, ran.output
    (tmp_path / "out").rename(first := tmp_path / "first")
    assert "leave out --recipe" in bare(*common, "--pack", first / "pack", "--recipe", "fast").output
    assert "with the sketch recipe" in bare(*common, "--pack", first / "pack").output
