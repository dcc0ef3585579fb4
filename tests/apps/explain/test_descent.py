import numpy as np
import pandas as pd
import pytest
import torch

import vbiopsy
from tests.support import cli
from tests.support.explain import random_vectors, redness, write_vectors
from vbiopsy import InputError, TorchModel
from vbiopsy.histology.tiles import read_tile


@pytest.fixture
def vectors(tmp_path):
    return write_vectors(tmp_path / "vectors.csv", random_vectors(2))


def test_descent_toward_a_model_of_redness_draws_redder_tiles(pack, vectors, tmp_path):
    model = TorchModel(redness, "tiles", ["green", "red"])
    result = vbiopsy.explain_descent(vectors, model=model, out=tmp_path / "out", pack=pack.folder, steps=5, reach=0.1)
    tiles = np.array([read_tile(result.folder / file) for file in result.steps["file"]]).astype(float)
    assert (np.diff((tiles[..., 0] - tiles[..., 1]).mean(axis=(1, 2)).reshape(2, 5)) > 0).all()
    assert result.summary.eval("low < unchanged < high").all()


def test_the_recorded_config_repeats_a_descent_from_the_command_line(pack, vectors, tmp_path):
    options = ["--pack", pack.folder, "--score", "grade", "--examples", 1, "--steps", 3, "--reach", 0.04, "--seed", 3]
    for out, given in ("a", options), ("b", ["--config", tmp_path / "a/config.yaml"]):
        assert cli.vbiopsy("explain", "descent", vectors, "--out", tmp_path / out, *given).status == 0
    assert (tmp_path / "a/steps.csv").read_bytes() == (tmp_path / "b/steps.csv").read_bytes()
    assert (np.diff(pd.read_csv(tmp_path / "a/steps.csv")["grade"]) > 0).all()


def test_attention_and_prediction_move_apart_although_they_are_correlated(pack, vectors, tmp_path):
    def attention(images):
        return redness(images) + 5 * images[:, 2].mean(dim=(1, 2))

    model = TorchModel(redness, "tiles", attention=attention)
    result = vbiopsy.explain_attention(
        vectors, model=model, out=tmp_path / "out", pack=pack.folder, examples=1, grid=3, reach=0.1
    )
    prediction, attended = (result.steps[name].to_numpy().reshape(3, 3) for name in ("prediction", "attention"))
    for grid in prediction, attended[::-1].T:
        assert (np.diff(grid, axis=1) > 0).all()
        assert np.ptp(grid, axis=0).max() < 0.1 * np.ptp(grid)
    drift = np.ptp(prediction, axis=0).mean() / (prediction[:, 2] - prediction[:, 0]).mean()
    assert result.summary["prediction_drift"][0] == pytest.approx(drift, rel=1e-3)


def test_a_packs_attention_is_varied_from_the_command_line(pack, vectors, tmp_path):
    options = ["--pack", pack.folder, "--score", "tumor", "--examples", 1, "--grid", 3, "--reach", 0.04]
    assert cli.vbiopsy("explain", "attention", vectors, "--out", tmp_path / "out", *options).status == 0
    summary = pd.read_csv(tmp_path / "out/summary.csv")
    assert summary.eval("attention_low < attention_high and prediction_low < prediction_high").all()


@pytest.mark.parametrize(("attention", "message"), [(None, "no attention"), (redness, "cannot be varied apart")])
def test_attention_that_is_missing_or_is_the_prediction_is_refused(pack, vectors, tmp_path, attention, message):
    model = TorchModel(redness, "tiles", attention=attention)
    with pytest.raises(InputError, match=message):
        vbiopsy.explain_attention(vectors, model=model, out=tmp_path / "out", pack=pack.folder)


def test_a_ridge_score_is_refused_before_any_tile_is_read(tmp_path):
    options = ["--pack", "pancancer", "--score", "breast_grade", "--out", tmp_path / "out"]
    ran = cli.vbiopsy("explain", "attention", tmp_path / "no-such-tiles", *options)
    assert ran.status == 2
    for words in "breast_grade", "no attention", "ridge regression", "explain descent", "--method attention":
        assert words in ran.output
    assert not (tmp_path / "out").exists()


def test_a_tile_where_the_model_is_flat_does_not_stop_the_others(pack, vectors, tmp_path):
    reds = redness(pack.generator(torch.tensor(random_vectors(2))).clamp(-1, 1))
    model = TorchModel(lambda images: (redness(images) - reds.mean()).relu(), "tiles")
    result = vbiopsy.explain_descent(vectors, model=model, out=tmp_path / "out", pack=pack.folder, steps=3, reach=0.02)
    assert list(result.summary["tile"]) == [f"v0{reds.argmax()}"]
    assert [failure[:3] for failure in result.failures] == [f"v0{reds.argmin()}"]
