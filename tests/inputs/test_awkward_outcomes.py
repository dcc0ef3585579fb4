"""The table of awkward inputs, through the study and on to the outcomes."""

import shutil

import numpy as np
import pandas as pd
import pytest

import vbiopsy
from tests.support.awkward import (
    COPY,
    FIRST_VISIT,
    NORMAL,
    ORIGINAL,
    PATIENTS,
    PERSONS,
    SECOND_VISIT,
    SLIDES,
    WITH_NORMAL,
)
from tests.support.classifiers import colored_tiles
from tests.support.cohorts import QUICK_SETTINGS
from tests.support.mri import array, like, phantom, save
from vbiopsy import InputError
from vbiopsy.histology.tiles import write_tile

OUTCOME = {"time": "months", "event": "died"}


@pytest.fixture(scope="module")
def scores(awkward, tmp_path_factory):
    """Two scores for each slide, under its long barcode."""
    path = tmp_path_factory.mktemp("scores") / "scores.csv"
    pd.DataFrame(awkward.vectors[:, :2], [*SLIDES, NORMAL], ["a", "b"]).to_csv(path, index_label="slide")
    return path


@pytest.fixture(scope="module")
def study(awkward, scores, tmp_path_factory):
    """Its radiomics hold the follow-up, under a name that tells and under one that does not."""
    root = tmp_path_factory.mktemp("study")
    clinical = pd.read_csv(awkward.root / "clinical.csv", index_col="patient")
    radiomics = pd.read_csv(awkward.root / "mri.csv", index_col=0)
    radiomics.assign(months=clinical["months"], span=clinical["months"]).to_csv(root / "mri.csv")
    return vbiopsy.crossval(root / "mri.csv", scores, cohort=awkward.labels, out=root / "out", folds=2)


def test_survival(awkward, scores, tmp_path):
    result = vbiopsy.survival(scores, clinical=awkward.root / "clinical.csv", out=tmp_path, **OUTCOME)
    assert result.survival["n"].tolist() == [PERSONS, PERSONS]
    assert all(words in result.headline for words in (NORMAL, "Joined 'slide' of scores.csv with 'patient'"))


def test_network(awkward, scores, tmp_path):
    clinical = pd.read_csv(awkward.root / "clinical.csv", index_col=0)
    clinical["died"] = clinical["months"] % 2
    clinical.to_csv(tmp_path / "clinical.csv")
    options = {"clinical": tmp_path / "clinical.csv", "event": "died", "factors": ["grade"], "use_scores": ["a"]}
    result = vbiopsy.bayesian_network(scores, out=tmp_path / "out", **options)
    assert len(pd.read_csv(result.folder / "risks.csv")) == PERSONS
    assert NORMAL in (result.folder / "report.html").read_text()


def test_survival_counts_the_persons_that_crossval_found(awkward, study, tmp_path):
    pd.read_csv(awkward.root / "clinical.csv", index_col=0).drop(columns="person").to_csv(tmp_path / "clinical.csv")
    assert "set aside: OS_months, isAlive, months" in " ".join(study.notes)
    result = vbiopsy.survival(study.folder / "scores.csv", clinical=tmp_path / "clinical.csv", out=tmp_path, **OUTCOME)
    assert result.survival["n"].tolist() == [PERSONS, PERSONS]


def test_an_outcome_that_crossval_took_for_a_feature_is_refused_later(awkward, study, tmp_path):
    clinical = pd.read_csv(awkward.root / "clinical.csv", index_col=0).rename(columns={"months": "Span"})
    clinical.to_csv(tmp_path / "clinical.csv")
    options = {"clinical": tmp_path / "clinical.csv", "time": "Span", "event": "died", "out": tmp_path / "out"}
    for command in vbiopsy.survival, vbiopsy.bayesian_network:
        with pytest.raises(InputError, match=r"had the outcome among its inputs \(span\)"):
            command(study.folder / "scores.csv", **options)


def test_a_scorer_is_not_tested_on_the_outcome_that_it_learned(awkward, cohort, tmp_path):
    clinical = awkward.root / "clinical.csv"
    options = {"labels": clinical, "pack": awkward.pack.folder, "method": "ridge", "tissue": "breast"}
    trained = vbiopsy.train_scorers(awkward.root / "bags", out=tmp_path / "trained", **options)
    assert trained.performance["score"].tolist() == ["breast_grade", "breast_died"]
    scored = vbiopsy.score(awkward.root / "vectors.csv", pack=trained.pack, out=tmp_path / "scored")
    with pytest.raises(InputError, match="breast_died learned the outcome from"):
        vbiopsy.survival(scored.folder / "scores.csv", clinical=clinical, out=tmp_path / "leaked", **OUTCOME)
    result = vbiopsy.survival(trained.folder / "scores.csv", clinical=clinical, out=tmp_path / "fair", **OUTCOME)
    assert set(result.survival["n"]) == {PERSONS}
    with pytest.raises(InputError, match="breast_died learned the outcome from"):
        vbiopsy.run(cohort, pack=trained.pack, out=tmp_path / "run")


def test_row_numbers_are_refused(scores, tmp_path):
    rows = tmp_path / "rows.csv"
    pd.DataFrame({"months": range(1, 27), "died": np.arange(26) % 2}, range(1, 27)).to_csv(rows)
    for command in vbiopsy.survival, vbiopsy.bayesian_network:
        with pytest.raises(InputError, match="could be row numbers"):
            command(scores, clinical=rows, out=tmp_path / "out", **OUTCOME)


def _add_stranger(table, root, pre, post, mask):
    """Has no histology, and a mask that is a slab along the image's edge."""
    slab = np.zeros_like(array(mask))
    slab[:, 2:-2, 10:-10] = 1
    images = {"pre": pre, "post1": post, "mask": like(mask, slab)}
    table.loc[27] = {"patient": "stranger"} | {
        name: save(image, root / f"{name}.nii") for name, image in images.items()
    }


@pytest.fixture(scope="module")
def cohort(awkward, tmp_path_factory):
    """Each patient has a folder of tiles. That of the patient with normal tissue holds both kinds."""
    root, rng = tmp_path_factory.mktemp("cohort"), np.random.default_rng(0)
    shutil.copytree(awkward.root / "mixed", root / "tiles")
    (pre, post), mask = phantom(phases=2)
    table = pd.read_csv(awkward.root / "clinical.csv", index_col=0).rename(columns={"months": "time", "died": "event"})
    for patient in PATIENTS:
        (root / patient).mkdir()
        save(pre, root / patient / "pre.nii")
        save(like(post, array(post) * rng.uniform(0.95, 1.05, array(post).shape)), root / patient / "post1.nii")
        save(mask, root / patient / "mask.nii")
    for column in "pre", "post1", "mask":
        table[column] = table["patient"] + f"/{column}.nii"
    table["histology"] = "tiles/" + table["patient"]
    _add_stranger(table, root, pre, post, mask)
    table.to_csv(root / "cohort.csv")
    settings = QUICK_SETTINGS.replace("extra_tiles: 1", "extra_tiles: 0, folds: 2, stratify: grade")
    (root / "quick.yaml").write_text(f"{settings}encoder: {{generator_epochs: 0, mosaic_tiles: 1}}\n")
    return root / "cohort.csv"


def test_check(awkward, cohort):
    result = vbiopsy.check(cohort, pack=awkward.pack.folder, config=cohort.with_name("quick.yaml"))
    assert result.failures == []
    found = result.table.query(f"patient == '{WITH_NORMAL}' and stage == 'histology'")["message"].item()
    assert found.startswith("1 images")
    assert f"mark normal tissue: {NORMAL}" in found


def test_run(awkward, cohort, tmp_path):
    options = {"pack": awkward.pack.folder, "config": cohort.with_name("quick.yaml"), "extrapolate": True}
    result = vbiopsy.run(cohort, out=tmp_path, accept_doubtful=True, **options)
    folds = pd.read_csv(tmp_path / "folds.csv", index_col=0)
    assert result.summary["n_patients"] == folds["person"].nunique() - 1 == PERSONS
    assert folds.loc[[FIRST_VISIT, ORIGINAL], "fold"].tolist() == folds.loc[[SECOND_VISIT, COPY], "fold"].tolist()
    assert NORMAL in (tmp_path / "status.csv").read_text()
    stranger = result.statuses[-1]
    assert stranger.status == "out-of-range"
    assert all(words in stranger.message for words in ("further from the usual", "edge"))
    ratio, page = result.summary["l1_ratio"]["tile"], (tmp_path / "report.html").read_text()
    assert f"an error that was {ratio - 1:.0%} larger than that of giving everyone the training average" in page


def test_a_folder_of_normal_tissue_alone_fails_its_patient(awkward, cohort, tmp_path):
    write_tile(tmp_path / f"normal/{NORMAL}/1.png", colored_tiles(["pink"], 32)[0], synthetic=False)
    table = pd.read_csv(cohort, index_col=0).head(1).assign(histology=tmp_path / "normal")
    table.to_csv(cohort.with_name("normal.csv"))
    result = vbiopsy.check(cohort.with_name("normal.csv"), pack=awkward.pack.folder, workers=1)
    assert "marks normal tissue; give a slide of the tumor" in result.failures[0]
