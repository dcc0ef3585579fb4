import pandas as pd

from tests.support.figures import as_numbers, assert_within, blanks_on_page, page_table

DUKE_MM3 = 3869
"""From Duke's own table of features."""


def test_the_held_out_simulated_tumors_are_measured(out):
    held_out = pd.read_csv(out / "training/held_out.csv", index_col="patient")
    assert sorted(held_out.index) == ["hard-0", "varied-0"]
    assert_within(held_out["dice"], 0, 1)
    assert_within(held_out[["true_volume_mm3", "hd95_mm"]], 0)
    assert (held_out["dice"][held_out["took_tumor"]] > 0).all()


def test_the_masks_of_the_real_studies_lie_on_their_tumors(out):
    studies = page_table(out, "share inside the reference").set_index("study")
    assert list(studies.index) == ["NACT UCSF-BR-06", "NACT UCSF-BR-08", "Duke 153"]
    # The references fill a few percent of the images at most, so a mask elsewhere has next to nothing inside.
    assert_within(as_numbers(studies["share inside the reference"]), 0.5, 1)
    assert_within(as_numbers(studies["volume (mm³)"])["Duke 153"], DUKE_MM3 / 4, DUKE_MM3 * 4)
    assert 0 < as_numbers(studies["Dice"])["NACT UCSF-BR-06"] <= 1


def test_the_page_lacks_only_the_dice_against_a_box(out):
    assert blanks_on_page(out) == {"Dice": {"Duke 153"}}
