import numpy as np
import pandas as pd

from tests.support.figures import assert_intervals, assert_within, blanks_on_page


def test_each_held_out_tile_is_moved_toward_the_one_other_class(out):
    transitions = pd.read_csv(out / "transitions.csv")
    assert transitions[["set", "tiles", "moves"]].to_numpy().tolist() == [["UCSB breast", 3, 3]]
    counts = 3 * transitions[["intended way", "random direction", "called before", "called after"]]
    assert_within(counts, 0, 3)
    np.testing.assert_allclose(counts, counts.round())


def test_each_audit_has_figures_and_the_verdict_that_they_imply(out):
    audits = pd.read_csv(out / "audits.csv")
    assert audits[["trained on", "normalization"]].to_numpy().tolist() == [
        ["planted stain shift", "none"],
        ["tissue classes", "none"],
        ["normalized shift", "Reinhard"],
        ["normalized shift", "Macenko"],
        ["normalized shift", "CycleGAN"],
    ]
    assert_within(audits[["AUROC", "contribution"]], 0, 1)
    assert_within(audits["stain share"])
    assert_intervals(audits, "stain swing", "low", "high")
    assert list(audits["stain-driven"]) == list(audits["stain swing"] >= 0.5)
    assert audits["stain swing"].is_unique, "a normalization had no effect"


def test_each_strip_goes_both_ways_and_changes_its_score(out):
    steps = pd.read_csv(out / "steps.csv")
    strips = steps.groupby(["sheet", "strip"])
    assert steps.loc[steps["prediction"].notna(), "strip"].nunique() == 5
    assert steps["strip"].str.startswith("toward").any()
    for _, strip in strips:
        np.testing.assert_allclose(strip["position"], np.linspace(-2, 2, 7), atol=1e-6)
        scores = strip.filter(["benign", "malignant", "prediction"]).dropna(axis=1, how="all")
        assert_within(scores, 0, 1)
        assert np.ptp(scores.to_numpy()) > 0
    assert all((out / file).is_file() for file in steps["file"])


def test_the_page_lacks_no_figure(out):
    assert blanks_on_page(out) == {}
