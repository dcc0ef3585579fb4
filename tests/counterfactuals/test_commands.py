from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tests.support.classifiers import tiny_classifier
from tests.support.cli import vbiopsy
from tests.support.mappers import random_vectors, tiny_trunk
from vbiopsy import InputError, explain_cam, explain_counterfactual, explain_reader_sheet, train_mapper
from vbiopsy.classifiers.files import save_classifier
from vbiopsy.histology.tiles import is_synthetic, read_tile, write_tile


@pytest.fixture(scope="module", autouse=True)
def _no_download():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "vbiopsy.workflows.counterfactuals.train.load_backbone", lambda *_: SimpleNamespace(module=tiny_trunk())
        )
        patch.setattr("vbiopsy.workflows.counterfactuals.train.SHOWN_TILES", 1)
        yield


@pytest.fixture(scope="module")
def vectors(pack, tmp_path_factory):
    path = tmp_path_factory.mktemp("vectors") / "features.csv"
    pd.DataFrame(random_vectors(pack, 32), [f"case {n}" for n in range(32)]).add_prefix("f").to_csv(path)
    return path


@pytest.fixture(scope="module")
def tiles(pack, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiles")
    for number, tile in enumerate(pack.reconstruct(random_vectors(pack, 2))):
        write_tile(folder / f"tile{number}.png", tile, synthetic=False)
    return folder


@pytest.fixture(scope="module")
def trained(pack, model, vectors, tmp_path_factory):
    return train_mapper(vectors, out=tmp_path_factory.mktemp("trained"), model=model, pack=pack.folder, steps=2)


def test_your_own_model_gets_strips_animations_tables_and_pairs_for_readers(pack, model, trained, vectors, tmp_path):
    options = {"mapper": trained.folder, "model": model, "judge": model, "pack": pack.folder, "examples": 3}
    made = explain_counterfactual(vectors, out=tmp_path / "out", blend=False, **options)
    assert len(list(made.folder.glob("strips/*.png"))) == len(list(made.folder.glob("animations/*.gif"))) == 3
    assert list(made.steps.groupby(["sheet", "strip"]).size()) == [5] * 6
    assert all(is_synthetic(made.folder / file) for file in made.steps["file"])
    np.testing.assert_allclose(made.summary["judge_after"], made.summary["score_after"], atol=1e-4)
    key = explain_reader_sheet(made.folder / "pairs", out=tmp_path / "sheet", compare=True, features=["red"]).key
    reds = key.assign(red=[read_tile(made.folder / "pairs" / file)[:, :10, 0].mean() for file in key["file"]])
    assert reds.pivot(index="item", columns="label", values="red").eval("high > low").tolist() == [True] * 3


def test_the_mappers_class_is_kept_whatever_the_order_of_the_models(pack, model, trained, vectors, tmp_path):
    options = {"mapper": trained.folder, "pack": pack.folder, "examples": 1, "steps": 2, "blend": False}
    turned = replace(model, function=lambda images: -model.function(images), classes=("red", "pale"))
    assert explain_counterfactual(vectors, out=tmp_path, model=turned, **options).summary["score_moved"].all()
    with pytest.raises(InputError, match="the mapper flips red, and this model gives grade"):
        explain_counterfactual(vectors, out=tmp_path, score="grade", **options)


def test_the_commands_train_and_edit_for_a_packs_score(pack, vectors, tiles, tmp_path):
    common = "--pack", pack.folder, "--score", "stroma", "--steps", 2
    assert vbiopsy("train", "mapper", vectors, "--out", tmp_path / "m", *common).status == 0
    assert list(pd.read_csv(tmp_path / "m" / "training.csv")) == ["step", "classifier", "lpips", "cycle", "flipped"]
    ran = vbiopsy(
        "explain",
        "counterfactual",
        tiles,
        "--mapper",
        tmp_path / "m",
        "--out",
        tmp_path / "e",
        *common,
        "--toward",
        "high",
    )
    assert ran.status == 0
    assert list(pd.read_csv(tmp_path / "e" / "summary.csv")["toward"]) == ["high"] * 2
    refused = vbiopsy("train", "mapper", tiles, "--out", tmp_path / "few", *common)
    assert (refused.status, "gives 2 tiles" in refused.output) == (2, True)


def test_hiding_what_a_model_attends_to_lowers_its_score_and_real_tiles_stay_real(pack, model, tiles, tmp_path):
    tile = np.full((32, 32, 3), 60, np.uint8)
    tile[8:20, :8, 0] = 250
    write_tile(tmp_path / "spot.png", tile, synthetic=False)
    made = explain_cam(tmp_path / "spot.png", out=tmp_path / "out", model=replace(model, classes=()), pack=pack.folder)
    (row,) = made.summary.itertuples()
    assert row.most_attended_hidden < row.score == pytest.approx(row.least_attended_hidden)
    heat = read_tile(made.folder / made.steps["file"][4]).astype(int)
    assert heat[14, 3, 0] > heat[14, 3, 2]
    assert heat[14, 25, 0] < heat[14, 25, 2]
    assert not any(is_synthetic(file) for file in made.folder.rglob("*.png"))


def test_a_saved_classifier_is_mapped_and_a_damaged_tile_stops_no_other(pack, tiles, tmp_path):
    save_classifier(tmp_path / "classifier", tiny_classifier(tmp_path))
    write_tile(tmp_path / "tiles" / "good.png", read_tile(tiles / "tile0.png"), synthetic=False)
    (tmp_path / "tiles" / "bad.png").write_bytes(b"no image")
    options = "--classifier", tmp_path / "classifier", "--pack", pack.folder, "--out", tmp_path / "out"
    ran = vbiopsy("explain", "cam", tmp_path / "tiles", *options)
    assert (ran.status, "bad.png" in ran.output) == (1, True)
    assert pd.read_csv(tmp_path / "out" / "summary.csv")[["tile", "layer"]].to_numpy().tolist() == [
        ["good", "network.layer2"]
    ]
