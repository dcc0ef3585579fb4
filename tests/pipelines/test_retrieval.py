import numpy as np
import pandas as pd
import pytest

from tests.support.figures import assert_intervals, assert_within, blanks_on_page

VARIANTS = {"textures": 5, "pooled CNN features": 1, "color histogram": 1, "LBP": 6, "HOG": 5}


@pytest.fixture
def tiles(data):
    return pd.read_csv(data / "tiles-crc-kather2016/labels.csv")[::3]


@pytest.fixture
def precision(out):
    return pd.read_csv(out / "precision.csv")


def test_every_tile_is_a_query_among_the_other_slides(precision, tiles):
    chance = tiles.apply(lambda tile: (tiles["label"][tiles["slide"] != tile["slide"]] == tile["label"]).mean(), axis=1)
    queries = {"all": len(tiles), **tiles["label"].value_counts()}
    chances = {"all": chance.mean(), **chance.groupby(tiles["label"]).mean()}
    assert len(precision) == len(VARIANTS) * len(queries) * 3
    assert list(precision["queries"]) == list(precision["label"].map(queries))
    np.testing.assert_allclose(precision["chance"], precision["label"].map(chances))


def test_the_classes_precisions_add_up_to_the_whole(precision):
    assert_intervals(precision, "precision", "ci_low", "ci_high", 0, 1)
    hits = precision.assign(hits=precision["precision"] * precision["queries"])
    hits = hits.pivot_table("hits", ["features", "k"], "label")
    np.testing.assert_allclose(hits.drop(columns="all").sum(axis=1), hits["all"])


def test_colors_and_networks_beat_chance_and_the_papers_textures_beat_gradients(precision):
    first = precision.query("label == 'all' and k == 5").set_index("features")
    strong = first.loc[["textures", "pooled CNN features", "color histogram"]]
    assert (strong["ci_low"] > strong["chance"]).all()
    assert first.loc["textures", "precision"] > first.loc["HOG", "precision"]


def test_each_slide_chooses_one_variant_of_each_family(out, tiles):
    choices = pd.read_csv(out / "choices.csv")
    assert choices["features"].value_counts().to_dict() == VARIANTS
    assert set(choices.groupby("features")["chosen"].sum()) == {tiles["slide"].nunique()}
    assert_within(choices["agreement"], -1, 1)


def test_the_page_lacks_no_figure(out):
    assert blanks_on_page(out) == {}
