import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

import vbiopsy
from tests.support.cli import vbiopsy as command
from tests.support.packs import random_stack, tiny_pack, tiny_scorers
from vbiopsy.core.errors import InputError
from vbiopsy.packs import digest
from vbiopsy.packs.manifest import installed_folder
from vbiopsy.packs.saving import extend_pack, save_pack
from vbiopsy.scoring.scorers import Scorers
from vbiopsy.scoring.targets import Network, Target

FEATURES = np.random.default_rng(0).normal(size=(5, 64)).astype(np.float32)


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    return tiny_pack(tmp_path_factory.mktemp("packs") / "tiny")


@pytest.fixture
def copied(pack, tmp_path):
    return shutil.copytree(pack.folder, tmp_path / "copy")


def test_tiles_features_and_scores_have_the_documented_types(pack):
    tiles = pack.reconstruct(FEATURES)
    assert (tiles.shape, tiles.dtype) == ((5, 32, 32, 3), np.uint8)
    assert (pack.embed(tiles).shape, pack.embed(tiles).dtype) == ((5, 64), np.float32)
    scores = pack.score(pd.DataFrame(FEATURES, index=list("abcde")))
    assert list(scores.index) == list("abcde")
    assert list(scores) == ["grade", "tumor", "proliferation", "stroma"]
    assert pack.reconstruct(FEATURES[:0]).shape == (0, 32, 32, 3)
    assert pack.score(FEATURES[:0]).shape == (0, 4)


def test_a_result_does_not_depend_on_the_rest_of_the_batch(pack):
    crowd = np.vstack([FEATURES[:1], 1000 * FEATURES[1:]])
    assert np.array_equal(pack.reconstruct(crowd)[0], pack.reconstruct(FEATURES[:1])[0])
    np.testing.assert_allclose(pack.score(crowd)[:1], pack.score(FEATURES[:1]), atol=2e-6)
    np.testing.assert_allclose(pack.redraw(crowd)[:1], pack.redraw(FEATURES[:1]), atol=2e-5)


def test_scores_have_gradients(pack):
    z, step = torch.tensor(FEATURES, requires_grad=True), 1e-3 * np.eye(64)[7]
    pack.scorers(z).sum().backward()
    slope = (pack.score(FEATURES + step) - pack.score(FEATURES - step)).sum(axis=1) / 2e-3
    np.testing.assert_allclose(z.grad[:, 7], slope, atol=2e-3)


def test_drawing_only_the_window_gives_the_features_of_the_whole_tile(pack):
    np.testing.assert_allclose(pack.redraw(FEATURES), pack.embed(pack.reconstruct(FEATURES)), atol=5e-3)


@pytest.mark.parametrize(("half", "tolerance"), [(False, 1e-3), (True, 0.2)])
def test_the_round_trip_has_the_gradient_of_the_whole_chain(pack, half, tolerance):
    tiles, z, probe = pack.reconstruct(FEATURES), torch.tensor(FEATURES, requires_grad=True), torch.tensor(FEATURES)
    (expected,) = torch.autograd.grad((pack.extractor(pack.generator(z)) * probe).sum(), z)
    (found,) = torch.autograd.grad((pack.round_trip(z, half=half) * probe).sum(), z)
    assert (found - expected).norm() < tolerance * expected.norm()
    assert np.array_equal(pack.reconstruct(FEATURES), tiles)


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (np.ones((2, 63)), r"\[n, 64\].*got \[2, 63\]"),
        (np.ones(64), r"got \[64\]"),
        (np.where(np.arange(3)[:, None] == 1, np.nan, np.ones(64)), "in rows 1;"),
        ([["p1"] * 64], "must be numbers"),
    ],
)
def test_unusable_features_are_refused(pack, features, message):
    for method in (pack.reconstruct, pack.score, pack.redraw):
        with pytest.raises(InputError, match=message):
            method(features)


def test_each_network_loads_on_first_use_and_damage_is_named(copied):
    for path in copied.glob("*/*.safetensors"):
        path.write_bytes(path.read_bytes()[:100])
    pack = vbiopsy.load_pack(copied)
    assert len(pack.score_names) == 4
    for method, file in (pack.score, "stack-0"), (pack.reconstruct, "generator"):
        with pytest.raises(InputError, match=rf"{file}\.safetensors"):
            method(FEATURES)


def test_local_extractor_weights_can_be_named(pack, copied, tmp_path):
    weights = (copied / "extractor.safetensors").rename(tmp_path / "elsewhere.safetensors")
    tiles = pack.reconstruct(FEATURES)
    assert np.array_equal(vbiopsy.load_pack(copied, "cpu", extractor_weights=weights).embed(tiles), pack.embed(tiles))


def test_without_the_published_pack_the_bundled_one_is_the_default():
    assert vbiopsy.load_pack().name == "pancancer"
    with pytest.raises(InputError, match=r"vbiopsy models pull histoxgan-ctranspath.*--pack pancancer"):
        vbiopsy.load_pack("histoxgan-ctranspath")
    with pytest.raises(InputError, match=r"nothing is neither a pack's name \(histoxgan-ctranspath"):
        vbiopsy.load_pack("nothing")


def test_installed_packs_are_found_by_name_and_listed_without_torch(pack, tmp_path, monkeypatch):
    monkeypatch.setenv("VBIOPSY_HOME", str(tmp_path))
    shutil.copytree(pack.folder, installed_folder("histoxgan-ctranspath"))
    installed_folder("broken").mkdir()
    (installed_folder("broken") / "pack.json").write_text("{")
    assert vbiopsy.load_pack().digest == pack.digest
    lines = {" ".join(line.split()) for line in command("models", "list").output.splitlines()}
    assert {"histoxgan-ctranspath installed 4 timm:test_vit", "histoxgan-uni not installed uni"} <= lines
    assert "broken damaged" in lines
    assert "grade: probability of high rather than low" in command("models", "show", "histoxgan-ctranspath").output
    code = "import sys, vbiopsy; vbiopsy.list_packs(); vbiopsy.describe_pack(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def edit_manifest(folder, change):
    manifest = json.loads((folder / "pack.json").read_text())
    change(manifest)
    (folder / "pack.json").write_text(json.dumps(manifest))


def test_the_digest_ignores_place_name_and_card_but_not_the_space(pack, copied):
    edit_manifest(copied, lambda manifest: manifest.update(name="renamed"))
    (copied / "README.md").write_text("A card")
    (copied / "generator/._generator.json").write_text("left by a Mac")
    assert digest.pack_digest(copied) == pack.digest
    edit_manifest(copied, lambda manifest: manifest["space"].update(tile_um=33))
    assert digest.pack_digest(copied) != pack.digest


@pytest.mark.parametrize("file", ["generator/generator.safetensors", "scorers/stack-1.safetensors"])
def test_a_remembered_digest_notices_one_changed_byte_under_the_old_date(copied, file, monkeypatch):
    monkeypatch.setattr(digest, "REMEMBER_FROM_BYTES", 0)
    monkeypatch.setattr(digest, "SETTLED_AFTER_S", -1)
    before, path = digest.pack_digest(copied), copied / file
    with monkeypatch.context() as patch:
        patch.setattr(digest, "file_digest", lambda path: pytest.fail(f"{path} was read again"))
        assert digest.pack_digest(copied) == before
    old, content = path.stat(), path.read_bytes()
    while path.stat().st_ctime_ns == old.st_ctime_ns:  # until the file system's clock has ticked
        path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
        os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns))
    assert digest.pack_digest(copied) != before


def test_adding_scorers_makes_a_new_pack_and_leaves_the_old_one(pack, tmp_path):
    before, extra = pack.digest, Scorers([random_stack([Network(targets=(Target(name="new"),))], 64)])
    extended = vbiopsy.load_pack(extend_pack(pack, extra, tmp_path / "more", name="more"), "cpu")
    assert pack.digest == before != extended.digest
    pd.testing.assert_frame_equal(extended.score(FEATURES).drop(columns="new"), pack.score(FEATURES))
    assert np.array_equal(extended.redraw(FEATURES), pack.redraw(FEATURES))
    with pytest.raises(InputError, match="already holds a pack"):
        extend_pack(pack, extra, pack.folder, name="more")


def test_a_pack_may_have_no_scorers(tmp_path):
    assert tiny_pack(tmp_path / "bare", scorers=False).score(FEATURES).shape == (5, 0)


def test_parts_that_do_not_fit_and_occupied_folders_are_refused(pack, tmp_path):
    parts = {"name": "x", "space": pack.space, "generator": pack.generator}
    with pytest.raises(InputError, match="scorers take 10 features"):
        save_pack(tmp_path / "x", **parts, scorers=tiny_scorers(10))
    with pytest.raises(InputError, match="draws 32 px"):
        save_pack(tmp_path / "x", **parts | {"space": pack.space.model_copy(update={"tile_px": 64})})
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(InputError, match="not an empty folder"):
        save_pack(tmp_path, **parts)
