import pandas as pd
import pytest

from tests.support.figures import assert_within, blanks_on_page, page_table
from tests.support.mmr_table import TABLE_2

EDITS = {"whole tile": "whole-tile.csv", "CAM-blended": "CAM-blended.csv"}


@pytest.mark.parametrize("edit", EDITS)
def test_what_the_edits_achieved_follows_from_their_scores(out, edit):
    edits = pd.read_csv(out / EDITS[edit])
    assert len(edits) == 4
    assert_within(edits.filter(regex="_before|_after"), 0, 1)
    assert_within(edits.filter(like="attention_change"), 0, 255)
    direction = edits["toward"].map({"high": 1, "low": -1})
    shown = page_table(out, "edit").set_index("edit").loc[edit]
    for model, column in {"score": "score moved", "judge": "independent model moved"}.items():
        moved = direction * (edits[f"{model}_after"] - edits[f"{model}_before"]) > 0
        assert list(edits[f"{model}_moved"]) == list(moved)
        assert float(shown[column].split()[0]) == pytest.approx(moved.mean(), abs=0.005)
    # Even a barely trained mapper follows the gradient of the classifier that it learned from.
    assert (direction * (edits["score_after"] - edits["score_before"])).mean() > 0


def test_blending_spares_the_regions_of_low_attention(out):
    whole, blended = (pd.read_csv(out / file) for file in EDITS.values())
    assert list(blended["score_before"]) == pytest.approx(list(whole["score_before"]))
    assert blended["low_attention_change"].mean() < blended["high_attention_change"].mean()
    assert blended["low_attention_change"].mean() < whole["low_attention_change"].mean()


def test_each_item_of_the_reader_sheet_sets_a_tiles_two_edits_side_by_side(out):
    items = pd.read_csv(out / "reader-sheet/key/key.csv").groupby("item")
    assert items["label"].agg(sorted).tolist() == [["high", "low"]] * 2
    assert sorted(items["group"].agg(list)) == [["tile-1"] * 2, ["tile-2"] * 2]


def test_fishers_test_gives_all_the_p_values_of_the_papers_table_2(out):
    shown = page_table(out, "fisher").set_index(["cohort", "feature"])["fisher"]
    published = {(cohort, feature): p for cohort, rows in TABLE_2.items() for feature, (_, p) in rows.items()}
    assert shown.to_dict() == published


def test_the_page_lacks_no_figure(out):
    assert blanks_on_page(out) == {}
