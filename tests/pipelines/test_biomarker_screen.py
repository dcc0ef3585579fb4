import pandas as pd
import pytest

from tests.support.figures import (
    assert_accuracy,
    assert_benjamini_hochberg,
    assert_within,
    auroc_within_folds,
    blanks_on_page,
)


@pytest.fixture
def squamous(data):
    """Of each patient who has a slide."""
    slides = pd.read_csv(data / "tcga-esca/ctranspath_slide_means.csv.gz", usecols=[0]).squeeze()
    clinical = pd.read_csv(data / "tcga-esca/clinical.csv").drop_duplicates("patient").set_index("patient")
    return clinical["histological_type"][slides.str[:12].unique()].str.contains("Squamous")


@pytest.mark.parametrize(("name", "tests"), [("all", 6), ("by-subtype", 2 * 5), ("within-site", 1)])
def test_each_marker_is_tested_and_its_figures_follow_from_its_predictions(out, name, tests):
    screen = pd.read_csv(out / name / "screen.csv", index_col=["cohort", "marker"])
    assert len(screen) == tests
    assert_accuracy(screen)
    assert_benjamini_hochberg(screen)
    predictions = pd.read_csv(out / name / "predictions.csv").groupby(["cohort", "marker"])
    for key, row in screen.iterrows():
        own = predictions.get_group(key)
        assert (row["n"], row["positives"]) == (own["patient"].nunique(), own["truth"].sum())
        assert row["auroc"] == pytest.approx(auroc_within_folds(own["truth"], own["probability"], own["fold"]))


@pytest.mark.parametrize("name", ["all", "within-site"])
def test_the_subtype_which_is_defined_by_histology_is_found(out, name, squamous):
    predictions = pd.read_csv(out / name / "predictions.csv", index_col="patient").query("marker == 'subtype'")
    assert predictions["truth"].to_dict() == squamous.to_dict()
    subtype = pd.read_csv(out / name / "screen.csv", index_col="marker").loc["subtype"]
    assert subtype["found"]
    assert subtype["auroc_low"] > 0.7


def test_shuffled_labels_lose_the_subtype(out):
    shuffles = pd.read_csv(out / "all/shuffles.csv")
    assert len(shuffles) == 2
    # With no signal, a screen finds anything in at most 2% of shuffles, so both do so once in 2,500 runs.
    assert shuffles["found"].min() == 0
    assert_within(shuffles[["least_q", "share_small_p"]], 0, 1)
    assert shuffles["share_small_p"].mean() < 0.5


def test_the_page_lacks_no_figure(out):
    assert blanks_on_page(out) == {}
