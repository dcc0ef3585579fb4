"""A study's mosaics, its choice of pack and scores, and models from before there were mosaics."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import vbiopsy
from tests.support.cli import vbiopsy as command
from tests.support.packs import random_stack, tiny_pack
from tests.support.studies import studied, study_inputs
from vbiopsy.apps.outcomes.origin import origin_meanings, origin_notices
from vbiopsy.core.errors import InputError
from vbiopsy.core.tables import read_features
from vbiopsy.encoder.drawing import Drawing
from vbiopsy.encoder.model import load_model
from vbiopsy.histology.tiles import is_synthetic, read_tile
from vbiopsy.packs.manifest import installed_folder
from vbiopsy.packs.mosaic import Mosaic
from vbiopsy.packs.saving import save_pack
from vbiopsy.scoring.scorers import Scorers
from vbiopsy.scoring.targets import Network, ScoreNote, Target

QUICK = {"generator_epochs": 0}
INPUTS = study_inputs(patients=24, targets=64)


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    """Its scorers are stored as release 0.2.0 would have imported them: `signature` is P(low)."""
    root = tmp_path_factory.mktemp("packs")
    tiny = tiny_pack(root / "tiny")
    targets = Target(name="breast_size"), Target(name="colorectal_size"), Target(name="signature", classes=("H", "L"))
    notes = {f"{tissue}_size": ScoreNote(tissue=tissue) for tissue in ("breast", "colorectal")}
    scorers = Scorers([random_stack([Network(targets=targets, notes=notes)], 64)])
    parts = {"space": tiny.space, "generator": tiny.generator, "extractor_weights": tiny.extractor_weights}
    return vbiopsy.load_pack(save_pack(root / "tissues", name="tissues", scorers=scorers, **parts), "cpu")


@pytest.fixture(scope="module")
def study(pack, tmp_path_factory):
    studied(INPUTS, out := tmp_path_factory.mktemp("study"), pack, encoder=QUICK)
    return out


def table(folder, name):
    return read_features(folder / name).values


def test_scores_are_read_from_the_saved_mosaic_and_also_from_the_vector(study, pack):
    scores, features = table(study, "scores.csv"), table(study, "features.csv")
    for patient in scores.index[:3]:
        picture = read_tile(path := study / f"mosaics/{patient}.png")
        tiles = picture.reshape(4, 32, 4, 32, 3).swapaxes(1, 2).reshape(16, 32, 32, 3)
        expected = pack.score(pack.embed(tiles).mean(axis=0, keepdims=True))[scores.columns]
        np.testing.assert_allclose(scores.loc[patient], expected.iloc[0], atol=1e-5)
        assert is_synthetic(path)
    direct = table(study, "scores_without_generator.csv")
    np.testing.assert_allclose(direct, pack.score(features)[scores.columns], atol=1e-5)


def test_all_patients_share_offsets_that_leave_the_mean_where_it_is(study, pack):
    mosaic, features = load_model(study).mosaic, table(study, "features.csv")
    np.testing.assert_allclose(mosaic.offsets.sum(axis=0), 0, atol=1e-5)
    assert len(np.unique(mosaic.offsets, axis=0)) == len(np.unique(mosaic.layouts, axis=0)) == 16
    folds = pd.read_csv(study / "folds.csv", dtype=str).drop_duplicates("fold")
    for patient in folds["patient"]:
        first = mosaic.draw(pack, features.loc[patient].to_numpy())[0].astype(int)
        assert np.abs(read_tile(study / f"mosaics/{patient}.png")[:32, :32] - first).max() <= 1


@pytest.mark.parametrize("tiles", [0, 8, 81])
def test_a_mosaic_that_is_no_square_or_too_large_is_refused(pack, tiles):
    with pytest.raises(InputError, match="square number"):
        Mosaic.of(pack, tiles)


def test_the_few_drawn_mosaics_stand_in_for_the_rest(pack):
    class Linear(Drawing):
        def redraw(self, features, names=None):
            return 0.5 * features + 1

        def scores(self, features):
            return features[:, :3]

    features = np.random.default_rng(0).normal(size=(40, 64))
    np.testing.assert_allclose(Linear(pack, Mosaic.of(pack, 4)).calibration_scores(features), 0.5 * features[:, :3] + 1)


def test_the_papers_recipe_keeps_its_one_tile(pack, tmp_path):
    result = studied(INPUTS, tmp_path, pack, encoder={"recipe": "paper", "generator_weight": 0})
    assert not (tmp_path / "mosaics").exists()
    np.testing.assert_allclose(
        result.scores, pack.score(pack.redraw(result.features))[result.scores.columns], atol=1e-5
    )


def test_a_study_has_breasts_scores_and_those_of_no_tissue_and_says_what_they_mean(study):
    meanings = pd.read_csv(study / "score_meanings.csv").set_index("score")
    assert list(meanings.index) == list(table(study, "scores.csv")) == ["breast_size", "signature"]
    assert meanings.loc["signature", "higher_means"] == "more likely H"


def test_a_model_of_version_1_gives_one_tiles_scores_as_they_were_stored(pack, tmp_path):
    studied(INPUTS, tmp_path / "old", pack, encoder=QUICK | {"mosaic_tiles": 1})
    stored = json.loads((path := tmp_path / "old/model/model.json").read_text())
    del stored["mosaic_tiles"], stored["scores_as_stored"], stored["encoder_settings"]["mosaic_tiles"]
    path.write_text(json.dumps(stored | {"version": 1}))

    new = replace(INPUTS, histology=pd.DataFrame())
    result = studied(new, tmp_path / "new", pack, load_model(path.parent), extrapolate=True)
    forwards = pack.score(pack.redraw(result.features))
    np.testing.assert_allclose(result.scores["breast_size"], forwards["breast_size"], atol=1e-5)
    np.testing.assert_allclose(result.scores["signature"], 1 - forwards["signature"], atol=1e-5)
    assert pd.read_csv(tmp_path / "new/score_meanings.csv")["higher_means"].iloc[-1] == "more likely L"
    assert any("a higher score means less" in note for note in result.account.notes)

    (tmp_path / "old/score_meanings.csv").unlink()
    assert (
        origin_meanings(tmp_path / "old/scores.csv").set_index("score")["higher_means"]["signature"] == "more likely L"
    )
    assert "a higher score means less" in origin_notices(tmp_path / "old/scores.csv", None)[0]


def test_another_tissue_can_be_asked_for_and_the_outcomes_carry_the_direction(pack, tmp_path):
    for name in "radiomics", "histology":
        getattr(INPUTS, name).rename_axis("patient").to_csv(tmp_path / f"{name}.csv")
    tables = tmp_path / "radiomics.csv", tmp_path / "histology.csv"
    with pytest.raises(InputError, match="breast, colorectal, all"):
        vbiopsy.crossval(*tables, pack=pack.folder, tissue="lung", out=tmp_path / "out")
    config = vbiopsy.Config(encoder=QUICK | {"mosaic_tiles": 4})
    vbiopsy.crossval(*tables, pack=pack.folder, tissue="Colorectal", out=tmp_path / "out", folds=2, config=config)

    months = np.random.default_rng(0).uniform(5, 90, 24)
    clinical = pd.DataFrame({"patient": INPUTS.radiomics.index, "months": months, "died": np.arange(24) % 4 > 0})
    clinical.to_csv(tmp_path / "clinical.csv", index=False)
    options = {"clinical": tmp_path / "clinical.csv", "time": "months", "event": "died", "out": tmp_path / "survival"}
    effects = vbiopsy.survival(tmp_path / "out/scores.csv", **options).survival.set_index("score")
    assert effects["higher_means"].to_dict() == {"colorectal_size": "a higher value", "signature": "more likely H"}
    assert "more likely H" in (tmp_path / "survival/report.html").read_text(encoding="utf-8")


def test_a_folder_keeps_its_pack_when_the_default_changes(pack, tmp_path, monkeypatch):
    monkeypatch.setenv("VBIOPSY_HOME", str(tmp_path / "home"))
    INPUTS.histology.rename_axis("patient").to_csv(vectors := tmp_path / "vectors.csv")
    assert command("score", vectors, "--pack", pack.folder, "--out", tmp_path / "out").status == 0
    shutil.copytree(
        tiny_pack(tmp_path / "published", name="published").folder, installed_folder("histoxgan-ctranspath")
    )

    assert command("score", vectors, "--out", tmp_path / "other").output.startswith("Pack: published, the default\n")
    assert command("score", vectors, "--out", tmp_path / "out").output.startswith("Pack: tissues, as before")
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert page.split("<body>")[1].lstrip().startswith('<p class="lead">Pack: tissues')
