import numpy as np
import pandas as pd
import pytest

from tests.support.figures import assert_intervals, assert_within, blanks_on_page

METHODS = ["HistoXGAN", "Encoder4Editing", "Single layer", "LPIPS/DISTS"]
NEAREST, CONSTANT = "Nearest training tile", "Constant"
TILES = 32


@pytest.fixture
def table(out):
    return pd.read_csv(out / "comparison.csv", index_col="method")


def test_every_method_is_measured_on_the_same_tiles_against_histoxgan(table):
    assert list(table.index) == [*METHODS, NEAREST, CONSTANT]
    assert set(table["tiles"]) == {TILES}
    assert_within(table[["feature_l1", "share_of_unrelated"]], 0)
    assert table["feature_l1"].is_unique
    assert_within(table.drop(CONSTANT)[["referee_share", "referee_kid"]])
    assert_intervals(table.drop("HistoXGAN"), "over_histoxgan", "over_low", "over_high")
    np.testing.assert_allclose(table["over_histoxgan"], table["feature_l1"] - table["feature_l1"].iloc[0], atol=1e-5)


def test_the_baselines_do_what_they_must(table):
    # One answer for all is nearest to exactly one source, and a mean lies between the tiles.
    assert table.loc[CONSTANT, "self_retrieval"] == pytest.approx(1 / TILES)
    assert table.loc[CONSTANT, "share_of_unrelated"] < 1
    assert table.loc[NEAREST, "self_retrieval"] > 1 / TILES
    assert table.loc[NEAREST, "referee_share"] < 1


def test_a_real_tile_beats_networks_that_are_all_but_untrained(table):
    assert table.loc[NEAREST, "over_high"] < 0
    assert table["referee_kid"].idxmin() == NEAREST


def test_the_cohorts_add_up_to_the_whole(out, table):
    rows = pd.read_csv(out / "by_cohort.csv")
    assert_intervals(rows, "feature_l1", "ci_low", "ci_high", 0)
    for method, whole in table.iterrows():
        cohorts = rows[(rows["method"] == method) & (rows["cohort"] != "all")]
        assert sorted(cohorts["cohort"]) == ["CAMELYON16", "Kather", "UCSB breast"]
        assert cohorts["tiles"].sum() == TILES
        assert np.average(cohorts["feature_l1"], weights=cohorts["tiles"]) == pytest.approx(whole["feature_l1"], 1e-4)


def test_the_page_lacks_only_a_constants_picture_and_histoxgans_difference_from_itself(out):
    assert sorted(map(sorted, blanks_on_page(out).values())) == [[CONSTANT], [CONSTANT], ["HistoXGAN"]]
