"""What the page is told, checked against the folder's own files and the pack."""

import json
import shutil
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest

import vbiopsy
from tests.support.explorer import (
    AWKWARD,
    EMPTY,
    MARKUP,
    MRI_ONLY,
    PAIRED,
    STRANGER,
    decoded,
    encoded,
    exploring,
    noise,
)
from tests.support.indexes import patterned
from tests.support.packs import tiny_pack
from vbiopsy.apps.explain.methods.directions import load_directions
from vbiopsy.apps.search.index.manifest import read_manifest
from vbiopsy.core.files import file_stem
from vbiopsy.core.tables import read_features
from vbiopsy.encoder.model import load_model
from vbiopsy.histology.tiles import encode_tile, read_tile, write_tile
from vbiopsy.runs.latest import LATEST_FILE, LatestRun


def drawn(client, *moves, **subject):
    moves = [dict(zip(("kind", "name", "value"), move, strict=True)) for move in moves]
    return np.asarray(decoded(client.ask("draw", moves=moves, **subject)["uri"])).astype(int)


def groups_of(client, **question):
    return {group["kind"]: group for group in client.ask("sliders", **question)}


def test_everyone_is_listed_with_their_status_under_the_caveats(client):
    overview = client.ask("overview")
    statuses = dict(overview["patients"])
    assert len(statuses) == 27
    assert [statuses[name] for name in (AWKWARD, STRANGER, EMPTY)] == ["ok", "out-of-range", "failed"]
    assert "demonstration pack" in overview["pack_notices"][0]
    assert "24 patients" in overview["verdict"]


@pytest.mark.parametrize("name", [PAIRED, AWKWARD, MRI_ONLY])
def test_a_patient_gets_their_own_tile_and_intervals(client, results, name):
    patient = client.ask("patient", name=name)
    stored = read_tile(results / f"tiles/{file_stem(name)}.png")
    np.testing.assert_array_equal(decoded(patient["virtual"]["uri"]), stored)
    assert [tile["synthetic"] for tile in (patient["virtual"], *patient["further_tiles"])] == [True, True]
    assert ("final" in patient["source"]) == (name == MRI_ONLY)

    expected = (
        pd.read_csv(results / "intervals.csv", dtype={"patient": str}).query("patient == @name").set_index("score")
    )
    shown = pd.DataFrame(patient["scores"]).set_index("name").loc[expected.index]
    np.testing.assert_allclose(shown[["value", "low", "high"]], expected[["value", "low", "high"]])
    assert list(shown["failed"]) == list(~expected["passed_crossval"])
    own = read_features(results / "real_scores.csv").values.reindex([name]).iloc[0]
    np.testing.assert_allclose(shown["own"].astype(float), own[expected.index])
    assert shown.loc["grade", "scale"] == [0, 1]


def test_the_mri_and_the_real_tile_are_shown_where_they_are_stored(client):
    patient = client.ask("patient", name=PAIRED)
    assert [picture["label"] for picture in patient["mri"]] == ["Axial", "Coronal", "Sagittal", "Enhancement"]
    assert "may be a vessel" in patient["mask_doubts"]
    assert (patient["own_tile"]["label"], patient["own_tile"]["synthetic"]) == ("Real tile", False)
    assert client.ask("patient", name=MRI_ONLY)["own_tile"] is None


@pytest.mark.parametrize(("name", "reason"), [(STRANGER, "outside the training cohort"), (EMPTY, "Failed at")])
def test_a_withheld_or_failed_patient_has_a_reason_and_cannot_be_drawn(client, name, reason):
    patient = client.ask("patient", name=name)
    assert (patient["virtual"], patient["scores"]) == (None, [])
    assert reason in patient["warnings"][0]
    assert "no prediction" in client.refusal("draw", patient=name)


def test_the_status_decides_what_is_shown_whatever_files_are_left(copy):
    status = pd.read_csv(copy / "status.csv", dtype=str, index_col="patient")
    status.loc[PAIRED] = ["failed", "study", "too few patients"]
    status.loc[MRI_ONLY] = ["out-of-range", "encoder", "far away"]
    status.to_csv(copy / "status.csv")
    (copy / "report.html").unlink()
    with exploring(copy) as client:
        failed, flagged = (client.ask("patient", name=name) for name in (PAIRED, MRI_ONLY))
        assert "no prediction" in client.refusal("draw", patient=PAIRED)
        assert "did not finish" in client.ask("overview")["study_notices"][-1]
    assert (failed["virtual"], failed["scores"]) == (None, [])
    assert (flagged["warnings"], bool(flagged["virtual"])) == (["An extrapolation: far away."], True)


def test_a_damaged_tile_and_unbounded_intervals_cost_only_themselves(copy):
    (copy / "tiles/007.png").write_bytes((copy / "tiles/007.png").read_bytes()[:300])
    table = pd.read_csv(copy / "intervals.csv", dtype={"patient": str})
    table.assign(low=-np.inf, high=np.inf).to_csv(copy / "intervals.csv", index=False)
    with exploring(copy) as client:
        patient = client.ask("patient", name=PAIRED)
        assert client.ask("overview")["draws"]
    assert "is damaged" in patient["warnings"][0]
    assert [(score["low"], score["high"]) for score in patient["scores"]] == [(None, None)] * 4


def test_a_folder_that_is_rewritten_is_not_mixed_with_the_old_one(copy):
    with exploring(copy) as client:
        (copy / "report.html").unlink()
        assert "has changed" in client.refusal("patient", name=PAIRED)


@pytest.mark.parametrize("name", [PAIRED, MRI_ONLY])
def test_sliders_at_their_start_give_the_stored_tile_and_scores(client, results, name):
    groups = groups_of(client, patient=name)
    starts = [(kind, one["name"], one["start"]) for kind, group in groups.items() for one in group["sliders"]]
    assert list(groups) == ["score", "direction", "radiomic"]
    np.testing.assert_array_equal(drawn(client, *starts, patient=name), read_tile(results / f"tiles/{name}.png"))
    stored = read_features(results / "scores.csv").values.loc[name].to_dict()
    assert client.ask("scores", patient=name) == pytest.approx(stored, abs=1e-4)


def test_each_slider_moves_the_features_as_it_says(client, results, pack):
    features = read_features(results / "features.csv").values.loc[PAIRED].to_numpy()
    (direction,) = load_directions(results, pack.space)
    expected = pack.reconstruct([features - 2 * direction.step])[0]
    assert np.abs(drawn(client, ("direction", MARKUP, -2), patient=PAIRED) - expected).max() <= 1

    toward = {score: drawn(client, ("score", score, 3), patient=PAIRED) for score in ("grade", "stroma")}
    both = drawn(client, ("score", "grade", 3), ("score", "stroma", 3), patient=PAIRED)
    assert len({tile.tobytes() for tile in (*toward.values(), both, drawn(client, patient=PAIRED))}) == 4


def test_a_radiomic_slider_starts_at_the_patients_value_and_redraws(client, results):
    group = groups_of(client, patient=MRI_ONLY, find="RADIOMIC _1")["radiomic"]
    assert {one["name"] for one in group["sliders"]} == {"radiomic_1", "radiomic_10", "radiomic_11"}
    radiomics, slider = read_features(results / "radiomics.csv").values, group["sliders"][0]
    assert slider["least"] < slider["start"] == radiomics.loc[MRI_ONLY, slider["name"]] < slider["most"]
    ends = [drawn(client, ("radiomic", slider["name"], slider[end]), patient=MRI_ONLY) for end in ("least", "most")]
    assert np.abs(ends[0] - ends[1]).mean() > 1
    assert groups_of(client, patient=MRI_ONLY)["radiomic"]["n_found"] == len(load_model(results).manifest.input_names)


def test_sliders_of_scores_that_failed_come_last_and_are_marked(copy):
    table = pd.read_csv(copy / "intervals.csv", dtype={"patient": str})
    first = table["score"].iloc[0]
    table.assign(passed_crossval=table["score"] != first).to_csv(copy / "intervals.csv", index=False)
    with exploring(copy) as client:
        sliders = groups_of(client, patient=PAIRED)["score"]["sliders"]
    assert [(one["name"] == first, one["failed"]) for one in sliders] == [(False, False)] * 3 + [(True, True)]


def test_a_cohort_under_ten_is_told_why_it_has_no_radiomic_sliders(copy):
    for name in "radiomics.csv", "features.csv", "folds.csv", "status.csv":
        table = pd.read_csv(copy / name, dtype=str, index_col="patient")
        table.loc[[PAIRED, MRI_ONLY, "P0002"]].to_csv(copy / name)
    with exploring(copy) as client:
        group = groups_of(client, patient=MRI_ONLY)["radiomic"]
    assert group["sliders"] == []
    assert "3 patients cannot show" in group["about"]


def test_an_image_of_known_scale_is_searched_with_one_tile_of_it(client, index):
    image = np.tile(patterned("dots"), (2, 3, 1))
    side = len(image) // 2
    image[:side, :side] = patterned("stripes")
    framing = {"center": [0, 0], "mpp": read_manifest(index).space.tile_um / side}
    found = client.ask(f"similar?search={quote(json.dumps({'framing': framing}))}", encoded(image))
    assert found["frame"]["box_px"] == [0, 0, side]
    assert "label: stripes" in found["cases"][0]["facts"]
    assert found["votes"]


def test_a_given_tile_is_read_as_the_pack_reads_it_and_its_redrawing_is_marked(client, pack):
    tile = noise(32, 32)
    read = client.ask("tile", encoded(tile))
    features = pack.embed([tile])
    np.testing.assert_allclose(read["features"], features[0], atol=1e-5)
    assert [score["value"] for score in read["scores"]] == pytest.approx(list(pack.score(features).iloc[0]), abs=1e-5)
    redrawn = decoded(read["redrawn"]["uri"])
    assert np.abs(np.asarray(redrawn).astype(int) - pack.reconstruct(features)[0]).max() <= 1
    assert (redrawn.info["Synthetic"], read["given"]["synthetic"]) == ("true", False)
    assert client.ask("tile", encode_tile(tile))["given"]["synthetic"]
    assert list(groups_of(client, features=read["features"])) == ["score", "direction"]


@pytest.mark.parametrize(
    ("route", "question", "cause"),
    [
        ("patient", {"name": "nobody"}, "no patient 'nobody'"),
        ("patient", {"content": "{"}, "malformed"),
        ("draw", {"features": [1, 2]}, "takes 64 features"),
        ("draw", {"patient": PAIRED, "moves": [{"kind": "score", "name": "x", "value": 1}]}, "'x' is not one of"),
        ("draw", {"patient": PAIRED, "moves": [{"kind": "score", "name": "grade", "value": np.nan}]}, "finite"),
        ("draw", {"features": [1] * 64, "moves": [{"kind": "radiomic", "name": "x", "value": 1}]}, "no radiomics"),
        ("tile", {"content": b"%PDF-1.7"}, "is no JPEG"),
        ("neighbors", {"row": 10**6}, "no row"),
    ],
)
def test_a_bad_question_is_told_its_cause(client, route, question, cause):
    assert cause in client.refusal(route, **question)


def test_another_pack_is_refused_with_or_without_the_model(copy, tmp_path):
    other = tiny_pack(tmp_path / "other", seed=1).folder
    with pytest.raises(vbiopsy.InputError, match="was fitted with the pack"):
        vbiopsy.explore(copy, pack=other)
    shutil.rmtree(copy / "model")
    with pytest.raises(vbiopsy.InputError, match="not drawn by the pack"):
        vbiopsy.explore(copy, pack=other)


def test_an_applied_model_is_found_where_it_was_and_asked_for_when_it_has_moved(copy, tmp_path):
    LatestRun(model=str((copy / "model").rename(tmp_path / "model"))).write(copy / LATEST_FILE)
    with exploring(copy) as client:
        assert groups_of(client, patient=MRI_ONLY)["radiomic"]["sliders"]
    (tmp_path / "model").rename(tmp_path / "moved")
    with exploring(copy) as client:
        assert "--model" in groups_of(client, patient=MRI_ONLY)["radiomic"]["about"]
    with exploring(copy, model=tmp_path / "moved") as client:
        assert groups_of(client, patient=MRI_ONLY)["radiomic"]["sliders"]


def test_results_whose_pack_is_gone_are_shown_without_sliders(copy):
    shutil.rmtree(copy / "model")
    (copy / "config.yaml").write_text("pack: nowhere")
    with exploring(copy) as client:
        overview = client.ask("overview")
        assert client.ask("patient", name=PAIRED)["virtual"]
    assert (overview["draws"], overview["about_tile"]) == (False, "")
    assert "There are no sliders: nowhere is neither" in overview["pack_notices"][-1]


def test_another_commands_folder_brings_its_pack_and_no_patients(tmp_path, pack):
    write_tile(tmp_path / "a.png", noise(32, 32))
    vbiopsy.reconstruct(tmp_path / "a.png", out=tmp_path / "out", pack=pack.folder)
    with exploring(tmp_path / "out") as client:
        overview = client.ask("overview")
    assert (overview["patients"], "one tile of tiny" in overview["about_tile"]) == ([], True)


def test_a_folder_without_patients_needs_a_pack(tmp_path, pack):
    with pytest.raises(vbiopsy.InputError, match="holds no patients, pack or search index"):
        vbiopsy.explore(tmp_path)
    with exploring(tmp_path, pack=pack.folder) as client:
        assert client.ask("overview")["patients"] == []
        assert len(client.ask("tile", encoded(noise(40, 50)))["scores"]) == 4
    assert list(tmp_path.iterdir()) == []
