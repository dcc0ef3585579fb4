"""The table of awkward inputs, through the commands that read labelled images."""

import shutil

import numpy as np
import pandas as pd
import pytest

import vbiopsy
from tests.support.awkward import (
    COPY,
    FIRST_VISIT,
    MIXED,
    NORMAL,
    ORIGINAL,
    PATIENTS,
    PERSONS,
    SECOND_SLIDE,
    SECOND_VISIT,
    SLIDES,
    WITH_NORMAL,
)
from tests.support.classifiers import colored_tiles
from vbiopsy import InputError
from vbiopsy.apps.classifiers.unseen import refuse_untrue_nobody, seen_by_generator
from vbiopsy.apps.search.index.index import Index
from vbiopsy.histology.tiles import write_tile
from vbiopsy.inputs.labelled_tiles import read_labelled_tiles

EVERYONE = {"Ann", *PATIENTS} - {FIRST_VISIT, SECOND_VISIT, COPY}


def assert_named(folder, *names):
    page = (folder / "report.html").read_text()
    assert [name for name in names if name not in page] == []


def assert_split_by_person(folder):
    tiles = pd.read_csv(folder / "tile_scores.csv")
    assert set(tiles["patient"]) == EVERYONE
    assert (tiles.groupby("patient")["fold"].nunique() == 1).all()
    assert tiles["patient"].tolist().count("Ann") == 2
    assert not tiles["tile"].str.contains(NORMAL).any()
    assert_named(folder, NORMAL, COPY)


def judged(performance):
    return set(performance.query("level == 'patient'")["n"])


@pytest.fixture(scope="module")
def classifier(awkward, backbone, tmp_path_factory):
    options = {"labels": awkward.root / "slides.csv", "target": "grade", "folds": 2, "augment": False}
    return vbiopsy.train_classifier(awkward.root / "mixed", out=tmp_path_factory.mktemp("one"), **options, **backbone)


@pytest.fixture(scope="module")
def ensemble(awkward, backbone, tmp_path_factory):
    options = {"labels": awkward.root / "slides.csv", "target": "grade", "folds": 2, "members": 2, "augment": False}
    return vbiopsy.train_ensemble(awkward.root / "mixed", out=tmp_path_factory.mktemp("many"), **options, **backbone)


def test_train_classifier(classifier):
    assert_split_by_person(classifier.folder)
    assert classifier.classifier.targets[0].classes == ("1", "2", "3")
    assert judged(classifier.performance) == {PERSONS - 1}


def test_train_ensemble(ensemble):
    assert_split_by_person(ensemble.folder)
    assert ensemble.ensemble.targets[0].classes == ("1", "2", "3")
    assert f"on {PERSONS} patients" in ensemble.headline
    assert {SLIDES[5], SECOND_SLIDE} <= set(pd.read_csv(ensemble.folder / "scores.csv")["slide"])


def test_an_ensemble_names_the_mixed_patient_where_no_slide_is_named(awkward, backbone, tmp_path):
    table = pd.read_csv(awkward.root / "slides.csv", index_col=0).rename(columns={"slide": "file"})
    table.to_csv(tmp_path / "files.csv")
    options = {"labels": tmp_path / "files.csv", "target": "grade", "folds": 2, "members": 2, "augment": False}
    result = vbiopsy.train_ensemble(awkward.root / "mixed", out=tmp_path / "out", **options, **backbone)
    assert judged(result.performance) == {PERSONS - 1}
    assert_named(result.folder, f"not judged by patient: {MIXED}")


def test_train_augmented(awkward, backbone, tmp_path):
    (tmp_path / "seen.csv").write_text(f"patient\n{SECOND_VISIT}\n")
    options = {"labels": awkward.labels, "target": "grade", "positive": "3", "folds": 2, "epochs": 1, "patches": 2}
    generator = {"pack": awkward.pack.folder, "generator_saw": tmp_path / "seen.csv"}
    result = vbiopsy.train_augmented(awkward.root / "tiles", out=tmp_path / "out", **options, **generator, **backbone)
    assert set(result.risks.index) == EVERYONE - {"Ann"}
    assert_named(result.folder, NORMAL, COPY)


def test_a_published_generator_has_seen_tcga(awkward):
    read = read_labelled_tiles(awkward.root / "tiles", awkward.labels, "grade")
    with pytest.raises(InputError, match=f"{PERSONS} of these patients are TCGA's"):
        refuse_untrue_nobody(read, "nobody", "histoxgan-uni+mine")
    refuse_untrue_nobody(read, "nobody", "starter")
    assert not seen_by_generator(read, "nobody").any()


@pytest.mark.parametrize("model", ["classifier", "ensemble"])
def test_classify_knows_a_training_person_without_the_column_person(awkward, model, request, tmp_path):
    pd.read_csv(awkward.labels, index_col=0).drop(columns="person").to_csv(tmp_path / "labels.csv")
    trained = request.getfixturevalue(model).folder
    options = {"classifier": trained, "labels": tmp_path / "labels.csv"}
    result = vbiopsy.classify(awkward.root / "tiles", out=tmp_path / "out", **options)
    assert f"{PERSONS + 1} of these patients" in result.headline
    assert result.performance.empty


def test_a_later_training_knows_the_person_by_a_visit(awkward, classifier, tmp_path):
    table = pd.read_csv(awkward.labels, index_col=0).drop(columns="person")
    table[table["patient"].isin([SECOND_VISIT, COPY])].to_csv(tmp_path / "labels.csv")
    options = {"labels": tmp_path / "labels.csv", "target": "grade", "start": classifier.folder, "folds": 2}
    with pytest.raises(InputError, match="learned from 1 of these patients"):
        vbiopsy.train_ensemble(awkward.root / "tiles", out=tmp_path / "out", **options)


def test_classify(awkward, classifier, tmp_path):
    anonymous = shutil.copytree(classifier.folder / "classifier", tmp_path / "model")
    options = {"classifier": anonymous, "labels": awkward.root / "slides.csv"}
    result = vbiopsy.classify(awkward.root / "mixed", out=tmp_path / "out", **options)
    assert set(result.scores.index) == EVERYONE | {COPY}
    assert judged(result.performance) == {PERSONS - 1}
    assert_named(result.folder, NORMAL, f"not judged by patient: {MIXED}")


@pytest.mark.parametrize("given", ["tiles", "bags"])
def test_explain_transition(awkward, given, tmp_path):
    options = {"labels": awkward.labels, "target": "grade", "positive": "3", "examples": 1, "steps": 3, "folds": 2}
    vbiopsy.explain_transition(awkward.root / given, pack=awkward.pack.folder, out=tmp_path, **options)
    fitted = pd.read_csv(tmp_path / "regressions.csv")
    assert fitted[["direction", "rows", "positive"]].to_numpy().tolist() == [["grade: 3", PERSONS + 1, 8]]
    assert_named(tmp_path, NORMAL, COPY)


def test_evaluate_also_leaves_out_a_person_who_trained_the_generator(awkward, backbone, tmp_path):
    for number, tile in enumerate(colored_tiles(["brown"] * 3, 32)):
        write_tile(tmp_path / f"training/{SECOND_VISIT}-01Z-00-DX7_{number}.png", tile, synthetic=False)
    options = {"labels": awkward.root / "slides.csv", "target": "grade", "folds": 2, "training": tmp_path / "training"}
    out = tmp_path / "out"
    vbiopsy.evaluate(awkward.root / "mixed", pack=awkward.pack.folder, out=out, **options, **backbone)
    assert set(pd.read_csv(out / "scores.csv")["patient"]) == EVERYONE - {"Ann"}
    assert_named(out, NORMAL, COPY, "also in the training tiles, and are left out: Ann")


def test_search_add(awkward, tmp_path):
    result = vbiopsy.search_add(awkward.root / "bags", labels=awkward.labels, index=tmp_path, pack=awkward.pack.folder)
    sources = Index(tmp_path).catalog.sources
    assert set(sources.patient) == EVERYONE
    assert NORMAL in result.headline
    assert [status.patient for status in result.statuses if "already" in status.message] == [SLIDES[4]]
    assert not any(word in (tmp_path / "report.html").read_text() for word in ("column 1", "person"))


def test_cores_hand_their_persons_on_to_training(awkward, tmp_path):
    options = {"labels": awkward.root / "slides.csv", "tile_px": 16}
    result = vbiopsy.prepare_cores(awkward.root / "mixed", out=tmp_path, **options)
    read = read_labelled_tiles(result.patches, target="grade")
    assert set(read.groups) == EVERYONE
    assert read.classes == ("1", "2", "3")
    assert set(read.codes[read.groups == MIXED]) == {0, 2}
    assert_named(tmp_path, NORMAL)


def test_reader_sheet(awkward, tmp_path):
    options = {"labels": awkward.root / "slides.csv", "target": "grade", "items": 100, "per_group": 1}
    result = vbiopsy.explain_reader_sheet(awkward.root / "mixed", out=tmp_path, **options)
    shown = result.key["group"].tolist()
    assert (shown.count("Ann"), shown.count(MIXED), shown.count(ORIGINAL) + shown.count(COPY)) == (1, 2, 1)
    assert len(shown) == PERSONS + 1
    assert all(words in result.headline for words in (NORMAL, "1 images are copies"))


def test_train_detector_learns_from_normal_tissue_that_is_listed_as_such(awkward, tmp_path):
    table = pd.read_csv(awkward.labels, index_col=0).assign(slide=SLIDES)
    table["label"] = np.where(table["grade"] == 3, "normal", "tumor")
    table.loc[27] = {"patient": WITH_NORMAL, "slide": NORMAL, "label": "normal"}
    table.to_csv(tmp_path / "slides.csv")
    quick = vbiopsy.Config(scorers={"hidden": 4, "max_steps": 5})
    options = {"labels": tmp_path / "slides.csv", "pack": awkward.pack.folder, "folds": 2, "config": quick}
    result = vbiopsy.train_detector(awkward.root / "bags", out=tmp_path / "out", **options)
    scores = pd.read_csv(result.folder / "scores.csv", index_col="slide")
    assert set(scores["patient"]) == EVERYONE
    assert (scores.groupby("patient")["fold"].nunique() == 1).all()
    assert not scores.at[NORMAL, "has_tumor"]
    assert [failure[:12] for failure in result.failures] == [COPY]


def test_compare_reconstructions_holds_out_whole_persons(awkward, tmp_path, monkeypatch):
    class Split(Exception):
        pass

    def stop(known, held_out, *_, **__):
        raise Split(len(known), held_out.groups.tolist())

    monkeypatch.setattr("vbiopsy.apps.generator.comparison.compare.run_comparison", stop)
    monkeypatch.setattr("vbiopsy.apps.generator.comparison.compare.load_extractor", lambda *_: None)
    with pytest.raises(Split) as split:
        vbiopsy.compare_reconstructions(
            awkward.root / "tiles", labels=awkward.labels, space=awkward.pack.space, out=tmp_path
        )
    n_known, held_out = split.value.args
    assert n_known + len(held_out) == PERSONS + 1
    assert held_out.count("Ann") in (0, 2)


def test_row_numbers_are_refused(awkward, backbone, classifier, tmp_path):
    tiles, rows, out = tmp_path / "tiles", tmp_path / "rows.csv", tmp_path / "out"
    write_tile(tiles / "1.png", colored_tiles(["pink"], 16)[0], synthetic=False)
    (tmp_path / "bags").mkdir()
    shutil.copy(awkward.root / f"bags/{SLIDES[0]}.h5", tmp_path / "bags/1.h5")
    pd.DataFrame({"label": list("abab")}, range(1, 5)).to_csv(rows)
    pack = {"pack": awkward.pack.folder}
    for command in (
        lambda: vbiopsy.train_classifier(tiles, labels=rows, out=out / "1"),
        lambda: vbiopsy.train_ensemble(tiles, labels=rows, out=out / "2"),
        lambda: vbiopsy.train_augmented(
            tiles, labels=rows, positive="a", generator_saw="nobody", out=out / "3", **pack
        ),
        lambda: vbiopsy.classify(tiles, labels=rows, classifier=classifier.folder, out=out / "4"),
        lambda: vbiopsy.explain_transition(tiles, labels=rows, out=out / "5", **pack),
        lambda: vbiopsy.evaluate(tiles, labels=rows, out=out / "6", **pack, **backbone),
        lambda: vbiopsy.search_add(tiles, labels=rows, index=out / "7", **pack),
        lambda: vbiopsy.prepare_cores(tiles, labels=rows, out=out / "8"),
        lambda: vbiopsy.explain_reader_sheet(tiles, labels=rows, out=out / "9"),
        lambda: vbiopsy.train_detector(tmp_path / "bags", labels=rows, out=out / "10", **pack),
    ):
        with pytest.raises(InputError, match="could be row numbers"):
            command()
