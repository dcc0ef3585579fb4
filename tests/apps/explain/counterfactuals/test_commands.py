import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tests.support.classifiers import tiny_classifier
from tests.support.cli import vbiopsy
from tests.support.mappers import random_vectors, tiny_trunk
from vbiopsy import InputError, explain_cam, explain_counterfactual, explain_reader_sheet, train_mapper
from vbiopsy.apps.explain.counterfactuals.training import _Learner
from vbiopsy.classifiers.files import save_classifier
from vbiopsy.histology.tiles import is_synthetic, read_tile, write_tile


@pytest.fixture(scope="module", autouse=True)
def _no_download():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "vbiopsy.apps.explain.train_mapper.load_backbone", lambda *_: SimpleNamespace(module=tiny_trunk())
        )
        patch.setattr("vbiopsy.apps.explain.train_mapper.SHOWN_TILES", 1)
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


def test_the_recorded_config_repeats_the_edits(pack, model, trained, vectors, tmp_path):
    given = {"mapper": trained.folder, "model": model}
    options = {"pack": pack.folder, "examples": 1, "steps": 2, "toward": "high", "blend": False}
    first = explain_counterfactual(vectors, out=tmp_path / "a", **given, **options)
    again = explain_counterfactual(vectors, out=tmp_path / "b", **given, config=first.folder / "config.yaml")
    assert again.steps.equals(first.steps)


def as_version_1(trained, folder):
    spec = shutil.copytree(trained.folder / "mapper", folder) / "mapper.json"
    fields = json.loads(spec.read_text()) | {"version": 1}
    del fields["fingerprint"]
    spec.write_text(json.dumps(fields))
    return folder


def test_another_model_with_a_class_of_that_name_is_refused(pack, model, trained, vectors, tmp_path):
    options = {"pack": pack.folder, "examples": 3, "steps": 2, "blend": False, "out": tmp_path / "out"}
    other = replace(model, function=lambda images: model.function(images.flip(1)))
    contrary = replace(model, function=lambda images: -model.function(images))
    old = as_version_1(trained, tmp_path / "old")
    with pytest.raises(InputError, match="learned from another model of red"):
        explain_counterfactual(vectors, mapper=trained.folder, model=other, **options)
    with pytest.raises(InputError, match="do not move this model's red"):
        explain_counterfactual(vectors, mapper=old, model=contrary, **options)
    made = explain_counterfactual(vectors, mapper=old, model=model, **options)
    assert "does not record the model" in (made.folder / "report.html").read_text()


def test_a_mapper_of_a_score_that_read_backwards_edits_toward_the_high_class(pack, vectors, tmp_path):
    def with_classes(classes, folder):
        index = shutil.copytree(pack.folder, folder) / "scorers/scorers.json"
        fields = json.loads(index.read_text())
        targets = [target for stack in fields["stacks"] for network in stack for target in network["targets"]]
        next(target for target in targets if target["name"] == "grade")["classes"] = classes
        index.write_text(json.dumps(fields))
        return folder

    # With these labels the stored second output is the score, as it was for H and L in release 0.2.0.
    as_trained, backwards = with_classes(["a", "b"], tmp_path / "a"), with_classes(["H", "L"], tmp_path / "b")
    many = tmp_path / "many.csv"
    pd.DataFrame(random_vectors(pack, 100), [f"case {n}" for n in range(100)]).add_prefix("f").to_csv(many)
    old = as_version_1(train_mapper(many, out=tmp_path / "m", score="grade", pack=as_trained, steps=2), tmp_path / "o")
    options = {"mapper": old, "score": "grade", "examples": 3, "steps": 2, "blend": False}

    then = explain_counterfactual(vectors, out=tmp_path / "then", pack=as_trained, toward="low", **options).summary
    now = explain_counterfactual(vectors, out=tmp_path / "now", pack=backwards, toward="high", **options).summary

    assert list(now["score_moved"]) == list(then["score_moved"])
    np.testing.assert_allclose(now["score_after"], 1 - then["score_after"], atol=1e-5)


def test_a_repeated_training_takes_no_step_and_other_settings_start_anew(pack, model, vectors, tmp_path, monkeypatch):
    options = {"out": tmp_path, "model": model, "pack": pack.folder}
    weights = train_mapper(vectors, steps=2, **options).folder / "mapper/weights.safetensors"
    first = weights.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(_Learner, "step", None)
        train_mapper(vectors, steps=2, **options)
    assert weights.read_bytes() == first
    train_mapper(vectors, steps=3, **options)
    assert weights.read_bytes() != first
    assert len(list(tmp_path.rglob("mapper-*.safetensors"))) == 1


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


def test_a_class_that_is_named_by_a_number_is_called_a_class(pack, model, tiles, tmp_path):
    made = explain_cam(tiles, out=tmp_path, model=replace(model, classes=("2", "3")), pack=pack.folder)
    assert made.headline.startswith("Mapped the evidence for class 3 in 2 tiles.")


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
