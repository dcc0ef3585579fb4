"""What release 0.2.0 stored for a study opens, and gives what it gave then.

The code of that release wrote samples/study-0.2.0.zip, with its own `tiny_pack` and `tiny_cohort`. All is simulated.

    pack/      random weights; the extractor's are rounded to steps of 1/32, so that they compress
    results/   `vbiopsy run study.csv --pack pack --out results` on 21 patients, with two folds and few features
    new/       the MRI of two further patients
    expected/  tables of `vbiopsy run new/cohort.csv --model results/model`

That release notes the pack's absolute path in model.json, and was made to note `pack` instead. The caches of radiomics
and of the fitted study were left out to save space. No file was edited afterwards.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image

from tests.support.cli import vbiopsy
from tests.support.cohorts import tiny_cohort
from tests.support.explorer import decoded, exploring

SAMPLE = Path(__file__).parent / "samples/study-0.2.0.zip"
PAIRED, MRI_ONLY = "sim-003", "sim-007"
SCORES = ["grade", "tumor", "proliferation", "stroma"]
# Wide enough for another CPU's rounding. The two new patients differ by more than 0.02 in every score.
TOLERANCE = {"rtol": 1e-3, "atol": 2e-3}


@pytest.fixture(autouse=True)
def _in_the_sample(tmp_path, monkeypatch):
    shutil.unpack_archive(SAMPLE, tmp_path)
    monkeypatch.chdir(tmp_path)


def table(path):
    return pd.read_csv(path, index_col="patient")


def contents(*folders):
    return {file: file.read_bytes() for folder in folders for file in Path(folder).rglob("*") if file.is_file()}


def settings(folder):
    return yaml.safe_load(Path(folder, "config.yaml").read_text(encoding="utf-8"))


def run(*arguments):
    ran = vbiopsy("run", *arguments)
    assert ran.status == 0, ran.output
    return ran.output


def assert_as_released(folder):
    for name in "radiomics.csv", "features.csv", "scores.csv":
        pd.testing.assert_frame_equal(table(Path(folder, name)), table(Path("expected", name)), obj=name, **TOLERANCE)


def assert_still_set(earlier, now):
    for name, value in earlier.items():
        if isinstance(value, dict):
            assert_still_set(value, now[name])
        else:
            assert now[name] == value, name


@pytest.mark.parametrize(
    ("place", "options"),
    [("pack", []), ("results/model/pack", []), ("moved", ["--pack", "moved"])],
    ids=["pack where it was", "pack inside the model", "pack moved"],
)
def test_the_model_gives_new_patients_the_features_and_scores_that_it_gave(place, options):
    Path("pack").rename(place)
    before = contents("results", place)
    run("new/cohort.csv", "--model", "results/model", "--out", "applied", *options)
    assert_as_released("applied")
    assert contents("results", place) == before


def test_the_explorer_lists_everyone_and_writes_nothing():
    before = contents(".")
    with exploring("results") as client:
        overview = client.ask("overview")
        paired = client.ask("patient", name=PAIRED)
    assert dict(overview["patients"]) == table("results/status.csv")["status"].to_dict()
    assert "20 patients" in overview["verdict"]
    assert [picture["label"] for picture in paired["mri"]] == ["Axial", "Coronal", "Sagittal", "Enhancement"]
    assert not paired["own_tile"]["synthetic"]
    assert contents(".") == before


@pytest.mark.parametrize("name", [PAIRED, MRI_ONLY])
def test_the_explorer_serves_a_patients_stored_scores_and_tile_and_redraws_them(name):
    with exploring("results") as client:
        patient = client.ask("patient", name=name)
        groups = {group["kind"]: group["sliders"] for group in client.ask("sliders", patient=name)}
        # A radiomic slider goes through the stored encoder that predicted this patient: a fold's, or the final one.
        at_rest = [{"kind": "radiomic", "name": one["name"], "value": one["start"]} for one in groups["radiomic"]]
        redrawn = client.ask("draw", patient=name, moves=at_rest)
        rescored = client.ask("scores", patient=name, moves=at_rest)
        moved = client.ask("draw", patient=name, moves=[{"kind": "score", "name": "grade", "value": 3}])

    scores = table("results/scores.csv").loc[name, SCORES]
    intervals = table("results/intervals.csv").loc[name].set_index("score").loc[SCORES]
    shown = pd.DataFrame(patient["scores"]).set_index("name").loc[SCORES]
    np.testing.assert_allclose(shown["value"], scores, rtol=1e-6)
    np.testing.assert_allclose(shown[["low", "high"]], intervals[["low", "high"]])
    np.testing.assert_allclose(pd.Series(rescored)[SCORES], scores, **TOLERANCE)

    tile = np.asarray(Image.open(f"results/tiles/{name}.png"), int)
    assert at_rest
    assert patient["warnings"] == []
    np.testing.assert_array_equal(decoded(patient["virtual"]["uri"]), tile)
    assert np.abs(decoded(redrawn["uri"]) - tile).max() <= 1
    assert np.abs(decoded(moved["uri"]) - tile).max() > 1


def test_the_folders_settings_are_taken_by_config():
    run("new/cohort.csv", "--config", "results/config.yaml", "--model", "results/model", "--out", "applied")
    assert_as_released("applied")
    earlier, now = settings("results"), settings("applied")
    for section in "mri", "radiomics", "histology", "encoder", "validation", "survival":
        assert_still_set(earlier[section], now[section])


def test_a_repeat_into_the_folder_keeps_its_pack_and_the_users_files():
    tiny_cohort(Path("cohort"), 27).to_csv("cohort/study.csv")
    earlier = settings("results")
    Path("unnamed.yaml").write_text(yaml.safe_dump({name: earlier[name] for name in earlier if name != "pack"}))
    own = {Path("results/notes.txt"): b"mine", Path("results/masks/redrawn.nii.gz"): b"mine too"}
    for file, content in own.items():
        file.write_bytes(content)
    pack = contents("pack")
    outputs = {file for file in contents("results") if ".vbiopsy" not in file.parts}

    output = run("cohort/study.csv", "--config", "unnamed.yaml", "--out", "results")

    assert "Pack: tiny, as before in this folder" in output
    assert list(table("results/scores.csv")) == SCORES
    assert list(table("results/scores.csv").index) == list(table("cohort/study.csv").index)
    assert outputs <= contents("results").keys()
    assert {file: file.read_bytes() for file in own} == own
    assert contents("pack") == pack


def test_a_repeat_does_not_replace_a_stored_table_that_the_user_edited():
    tiny_cohort(Path("cohort"), 27).to_csv("cohort/study.csv")
    table("results/scores.csv").assign(remark="mine").to_csv("results/scores.csv")
    edited = Path("results/scores.csv").read_bytes()
    ran = vbiopsy("run", "cohort/study.csv", "--config", "results/config.yaml", "--out", "results")
    assert ran.status == 2
    assert "scores.csv was changed after vbiopsy wrote it" in ran.output
    assert Path("results/scores.csv").read_bytes() == edited
