import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.support.figures import assert_accuracy, assert_intervals, assert_within, blanks_on_page


@pytest.fixture
def patches(out):
    table = pd.read_csv(out / "ucsb-cores/patches/labels.csv")
    return table.set_index(table["file"].str.extract(r"([^/]+)\.png$")[0])


def test_a_core_of_each_group_and_class_is_cut_with_its_own_label(patches, data):
    cores = pd.read_csv(data / "tiles-breast-ucsb/labels.csv").drop_duplicates(["group", "label"])
    expected = cores.set_index(cores["file"].str.extract(r"([^/]+)\.jpg$")[0])["label"]
    assert set(zip(patches["core"], patches["label"], strict=True)) == set(expected.items())


def test_only_groups_that_the_generator_never_saw_are_tested(out, patches, starter_held_out):
    unseen = patches[patches["group"].isin(starter_held_out)]
    assert set(pd.read_csv(out / "ucsb/tile_scores.csv")["tile"]) == set(unseen.index)
    performance = pd.read_csv(out / "ucsb/performance.csv", index_col="level")
    for level, rows in {"tile": unseen, "slide": unseen.drop_duplicates("core")}.items():
        counts = [len(rows), (rows["label"] == "malignant").sum()]
        assert performance.loc[level, ["n", "positives"]].to_numpy().tolist() == [counts, counts]


def test_patches_are_made_from_malignant_tiles_and_never_from_tested_ones(out, patches, starter_held_out):
    made = pd.read_csv(out / "ucsb/patches.csv")
    assert set(patches.loc[made["made_from"], "label"]) == {"malignant"}
    in_fold = made.loc[made["file"].str.contains("fold-1"), "made_from"]
    assert len(in_fold) == 6
    assert not patches.loc[in_fold, "group"].isin(starter_held_out).any()
    assert_within(made["similarity"], -1, 1)


def test_the_aurocs_and_the_gain_follow_from_the_risks(out, patches):
    performance = pd.read_csv(out / "ucsb/performance.csv", index_col=["level", "training"])
    assert_accuracy(performance)
    risks = pd.read_csv(out / "ucsb/risks.csv", index_col="slide")
    malignant = patches.groupby("core")["label"].first()[risks.index] == "malignant"
    for training, column in {"augmented": "augmented", "real only": "real_only"}.items():
        assert performance["auroc"]["slide", training] == pytest.approx(roc_auc_score(malignant, risks[column]))

    gain = pd.read_csv(out / "ucsb/gain.csv", index_col="level")
    assert_intervals(gain, "gain", "gain_low", "gain_high", -1, 1)
    aurocs = performance["auroc"].unstack()
    assert gain["gain"].to_dict() == pytest.approx((aurocs["augmented"] - aurocs["real only"]).to_dict())


def test_the_page_lacks_no_figure_but_predictive_values_of_calls_never_made(out):
    assert blanks_on_page(out).keys() <= {"PPV", "NPV"}
