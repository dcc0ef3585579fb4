import numpy as np
import pandas as pd
import pytest

from tests.support.figures import assert_accuracy, assert_within, auroc_within_folds, blanks_on_page

COMPONENTS = {"epithelium": ["tumor", "mucosa"], "stroma": ["stroma", "complex"], "immune": ["lympho", "complex"]}
CLASSES = ["tumor", "stroma", "complex", "lympho", "debris", "mucosa", "adipose", "empty"]
POSITIVE_CLASSES = {
    "tumor": {"label": ["tumor"]},
    "components": COMPONENTS,
    "classes": {f"label_{name}": [name] for name in CLASSES},
}


@pytest.fixture
def labels(data):
    table = pd.read_csv(data / "tiles-crc-kather2016/labels.csv")
    return table.set_index(table["file"].str.extract(r"([^/]+)\.png$")[0])


@pytest.mark.parametrize("experiment", POSITIVE_CLASSES)
def test_the_figures_follow_from_the_tiles_scores_and_kathers_labels(out, labels, experiment):
    performance = pd.read_csv(out / "experiments.csv", index_col="score").query("experiment == @experiment")
    tiles = pd.read_csv(out / experiment / "tile_scores.csv", index_col="tile").loc[labels.index]
    assert set(performance.index) == set(POSITIVE_CLASSES[experiment])
    assert_accuracy(performance)
    assert_within(tiles[performance.index], 0, 1)
    assert tiles["fold"].groupby(labels["slide"]).nunique().max() == 1, "a slide is in two folds"
    for score, classes in POSITIVE_CLASSES[experiment].items():
        truth, row = labels["label"].isin(classes), performance.loc[score]
        assert (row["n"], row["positives"]) == (len(labels), truth.sum())
        assert row["auroc"] == pytest.approx(auroc_within_folds(truth, tiles[score], tiles["fold"]), abs=1e-3)
    assert performance["auroc"].mean() > 0.5


def test_fat_and_lymphocytes_are_told_from_other_tissue(out):
    performance = pd.read_csv(out / "experiments.csv", index_col="score")
    assert_within(performance.loc[["label_adipose", "label_lympho", "immune"], "auroc_low"], 0.5, 1)
    classes = pd.read_csv(out / "classes/tile_scores.csv")[list(POSITIVE_CLASSES["classes"])]
    np.testing.assert_allclose(classes.sum(axis=1), 1, atol=1e-4)


def test_a_slides_score_is_the_mean_of_its_map(out):
    tiles = pd.read_csv(out / "mapped/tile_scores.csv")[list(COMPONENTS)]
    assert_within(tiles, 0, 1)
    np.testing.assert_allclose(pd.read_csv(out / "mapped/scores.csv")[list(COMPONENTS)], [tiles.mean()], atol=1e-4)


def test_the_detector_is_measured_on_its_simulated_slides(out):
    performance = pd.read_csv(out / "detector/performance.csv")
    assert performance[["n", "positives"]].to_numpy().tolist() == [[8, 4]]
    assert_accuracy(performance)
    slides = pd.read_csv(out / "detected/slides.csv")
    assert sorted(slides["slide"]) == ["test-1", "test-2"]
    assert_within(slides["tumor"], 0, 1)
    assert list(slides["roi"].notna()) == list(slides["tumor_tiles"] > 0)


def test_the_page_lacks_no_figure_but_predictive_values_of_calls_never_made(out):
    assert blanks_on_page(out).keys() <= {"PPV", "NPV"}
