import shutil

import numpy as np
import pandas as pd
import pytest
import torch

from tests.support.classifiers import COLORS, colored_tiles, write_labelled_tiles
from tests.support.cli import vbiopsy
from tests.support.slides import painted, write_slide
from vbiopsy import InputError, classify, load_classifier, load_ensemble, train_classifier, train_ensemble

TUNED = {"layers": "last", "epochs": 1, "members": 2, "folds": 2}


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    """Three subtypes, and two mutations that follow from them; one of those is not known for everyone."""
    folder = tmp_path_factory.mktemp("tiles")
    table = write_labelled_tiles(folder, patients=18, tiles_each=2, classes=tuple(COLORS))
    table["KRAS"] = np.where(table["label"] == "pink", "mutant", "wild")
    table["TP53"] = (table["label"] == "brown").astype(int).astype(str).mask(table["patient"] == "p00")
    table.to_csv(folder / "labels.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def voting(tiles, backbone, tmp_path_factory):
    out = tmp_path_factory.mktemp("voting")
    ran = vbiopsy(
        *("train", "ensemble", tiles, "--out", out, "--positive", "purple", "--tile-um", 32, "--folds", 3),
        *("--members", 3, "--subsets", "balanced", "--combine", "vote"),
        *("--backbone", backbone["backbone"], "--weights", backbone["weights"]),
    )
    assert ran.status == 0, ran.output
    return out


@pytest.fixture(scope="module")
def mutations(tiles, backbone, tmp_path_factory):
    return train_ensemble(tiles, target=["KRAS", "TP53"], out=tmp_path_factory.mktemp("mutations"), **backbone, **TUNED)


def test_a_voting_ensemble_is_judged_by_patient_and_stores_its_backbone_once(voting):
    by_patient = pd.read_csv(voting / "performance.csv").iloc[0]
    assert by_patient[["level", "class", "n", "positives", "auroc"]].tolist() == ["patient", "purple", 18, 6, 1]
    assert by_patient["sensitivity_low"] < 0.7 < by_patient["sensitivity"]
    assert [path.name for path in (voting / "ensemble").glob("member-*")] == ["member-1"]
    first, second, _ = load_ensemble(voting, "cpu").members
    assert not torch.equal(first.head.weight, second.head.weight)
    assert "never learned from these patients" in (voting / "report.html").read_text()


def test_the_recorded_options_repeat_an_ensemble(voting, tiles, backbone, tmp_path):
    train_ensemble(tiles, weights=backbone["weights"], config=voting / "config.yaml", out=tmp_path)
    for name in ("tile_scores.csv", "config.yaml"):
        assert (tmp_path / name).read_text() == (voting / name).read_text()


def test_a_folds_labels_change_neither_its_scores_nor_its_calls(tiles, backbone, tmp_path, monkeypatch, fits):
    table = pd.read_csv(tiles / "labels.csv").assign(label=lambda rows: rows["patient"].str[1:].astype(int) // 3 % 2)
    held_out = table["patient"] < "p06"
    monkeypatch.setattr(
        "vbiopsy.apps.classifiers.train_ensemble._folds", lambda read, *_: np.where(read.groups < "p06", 1, 2)
    )
    found = []
    for name, labels in {"true": table["label"], "flipped": (table["label"] + held_out) % 2}.items():
        table.assign(label=labels).to_csv(tmp_path / "labels.csv", index=False)
        train_ensemble(tiles, labels=tmp_path / "labels.csv", out=tmp_path / name, members=2, folds=2, **backbone)
        found.append(pd.read_csv(tmp_path / name / "tile_scores.csv"))
    pd.testing.assert_frame_equal(found[0][held_out], found[1][held_out])
    assert not found[0].equals(found[1])
    assert not fits[0][1] & fits[1][1]


def test_a_saved_multi_label_ensemble_scores_as_it_did(mutations):
    assert mutations.performance.query("level == 'patient'")[["score", "n"]].values.tolist() == [
        ["KRAS", 18],
        ["TP53", 17],
    ]
    new = colored_tiles(list(COLORS), seed=5)
    scores = load_ensemble(mutations.folder, "cpu").score(new)
    pd.testing.assert_frame_equal(scores, mutations.ensemble.score(new))
    assert scores.idxmax().to_dict() == {"KRAS": 0, "TP53": 2}


def test_the_next_stage_keeps_the_folds_and_starts_each_from_its_own_backbone(mutations, tiles, tmp_path, fits):
    subtypes = train_ensemble(tiles, start=mutations.folder, out=tmp_path, members=2, folds=2, seed=7)
    assert (tmp_path / "folds.csv").read_text() == (mutations.folder / "folds.csv").read_text()
    starts = ["fold_starts/fold-1", "fold_starts/fold-2", "ensemble/member-1"]
    learned = [load_classifier(mutations.folder / name, "cpu").network.layer4[0].conv1.weight for name in starts]
    for stage, (classifier, _) in enumerate(fits[::2]):
        same = [torch.equal(classifier.network.layer4[0].conv1.weight.cpu(), weight) for weight in learned]
        assert same == [position == stage for position in range(3)]
    assert list(subtypes.performance["score"][:3]) == ["label_brown", "label_pink", "label_purple"]
    assert subtypes.ensemble.spec.tuned


def test_a_start_that_learned_from_the_test_patients_is_refused(mutations, tiles, backbone, tmp_path):
    shutil.copytree(mutations.folder / "ensemble", tmp_path / "copy")
    single = train_classifier(tiles, out=tmp_path / "single", folds=0, **backbone)
    for start in (tmp_path / "copy", single.folder):
        with pytest.raises(InputError, match="learned from 18 of these patients"):
            train_ensemble(tiles, start=start, out=tmp_path / "out", folds=2)
    with pytest.raises(InputError, match="give --folds 2"):
        train_ensemble(tiles, start=mutations.folder, out=tmp_path / "out")
    assert train_ensemble(tiles, start=tmp_path / "copy", out=tmp_path / "out", folds=0).performance.empty
    applied = classify(tiles, classifier=single.folder, out=tmp_path / "applied")
    assert applied.calls.iloc[:3, 0].tolist() == list(COLORS)
    assert applied.performance.empty
    assert "18 of these patients" in applied.headline


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": ["KRAS", "TP53"], "subsets": "balanced"}, "no subset is balanced in several targets"),
        ({"members": 40}, "too few for 40 members"),
        ({"sensitivity": 0.9, "threshold": 0.5}, "not both"),
        ({"epochs": 5}, "epochs has no effect on a head alone"),
        ({"memers": 3}, "memers is not a known key"),
    ],
)
def test_bad_options_are_explained(tiles, backbone, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        train_ensemble(tiles, out=tmp_path, **backbone, **options)


def test_slides_get_heat_maps_and_a_bad_one_stops_nothing(voting, tmp_path):
    image = painted([[COLORS["purple"], COLORS["purple"], COLORS["pink"]], [COLORS["purple"]] + [(245, 245, 245)] * 2])
    noise = np.random.default_rng(0).normal(0, 20, image.shape) * (image < 245)
    write_slide(tmp_path / "slides/a $1.svs", (image + noise).clip(0, 255).astype(np.uint8))
    (tmp_path / "slides/b.svs").write_bytes(b"no slide")
    ran = vbiopsy("classify", tmp_path / "slides", "--classifier", voting, "--out", tmp_path / "out")
    assert ran.status == 1, ran.output
    calls = pd.read_csv(tmp_path / "out/tile_scores.csv")[["x_px", "y_px", "label call"]].values.tolist()
    assert calls == [[16, 16, "purple"], [48, 16, "purple"], [80, 16, "not purple"], [16, 48, "purple"]]
    assert pd.read_csv(tmp_path / "out/scores.csv").values.tolist() == [["a $1", 0.75]]
    assert len(list((tmp_path / "out/heatmaps").glob("*/label.png"))) == 1


def test_another_cohort_is_judged_at_the_saved_thresholds(voting, tmp_path):
    table = write_labelled_tiles(tmp_path / "new", patients=8, seed=3)
    table["label"] = table["label"].mask(table["patient"].isin(["p00", "p02"]), "Purple")
    table.assign(patient=table["patient"].replace("p0([1-7])", r"x\1", regex=True)).to_csv(
        tmp_path / "t.csv", index=False
    )
    result = classify(tmp_path / "new", classifier=voting, labels=tmp_path / "t.csv", out=tmp_path / "out")
    assert result.performance.loc[0, ["sensitivity", "specificity", "ppv", "npv"]].tolist() == [4 / 5, 1, 1, 2 / 3]
    assert "1 of these patients (p00) were in its training" in result.headline


def test_a_damaged_ensemble_is_named(voting, mutations, tmp_path):
    shutil.copytree(voting / "ensemble", tmp_path / "heads")
    (tmp_path / "heads/heads.safetensors").write_bytes(b"")
    shutil.copytree(mutations.folder / "ensemble", tmp_path / "members", ignore=shutil.ignore_patterns("member-2"))
    for name, message in {"heads": "does not hold 3 heads", "members": "lacks member-2"}.items():
        with pytest.raises(InputError, match=message):
            load_ensemble(tmp_path / name, "cpu")
