import numpy as np
import pandas as pd
import pytest

import vbiopsy
from tests.support.figures import (
    as_numbers,
    assert_benjamini_hochberg,
    assert_intervals,
    assert_within,
    blanks_on_page,
    page_table,
)

TISSUES = ["breast", "colorectal"]
HELD_OUT_TILES, MOST_PATIENTS = 16, 30


def performance_of(out, tissue):
    return pd.read_csv(out / f"performance_{tissue}.csv", index_col="score")


@pytest.mark.parametrize(
    ("tissue", "signatures"),
    [("breast", "paired-tcga-brca/immune_signatures.csv.gz"), ("colorectal", "tiles-tcga-crc/signature_scores.csv.gz")],
)
def test_every_signature_is_tried_and_passes_only_within_the_false_discovery_rate(out, data, tissue, signatures):
    performance = performance_of(out, tissue)
    names = pd.read_csv(data / signatures, index_col="patient", nrows=0).columns
    assert {f"{tissue}_{name}" for name in names} <= set(performance.index)
    assert_within(performance["n"], MOST_PATIENTS // 2, MOST_PATIENTS)
    assert_intervals(performance, "r", "ci_low", "ci_high", -1, 1)
    assert_intervals(performance, "r_by_site", "site_ci_low", "site_ci_high", -1, 1)
    assert_benjamini_hochberg(performance)
    assert list(performance["passed"]) == list(performance["q"] <= 0.05)

    shown = as_numbers(page_table(out, "scores tried").set_index("tissue").loc[tissue].iloc[:4])
    expected = [performance["n"].max(), len(performance), performance["r"].mean(), performance["passed"].sum()]
    assert list(shown) == pytest.approx(expected, abs=1e-3)


def test_the_cells_that_were_counted_in_the_breast_fields_are_seen_in_them(out):
    cells = ["breast_lymphocytes", "breast_stromal_cells", "breast_tumor_epithelial_cells"]
    assert performance_of(out, "breast").loc[cells, "r"].mean() > 0


def test_the_pack_draws_and_holds_just_the_scores_that_passed(out):
    pack = vbiopsy.load_pack(out / "pancancer")
    passed = pd.concat([performance_of(out, tissue) for tissue in TISSUES]).query("passed")
    assert set(pack.score_names) == set(passed.index)
    tiles = pack.reconstruct(np.random.default_rng(0).normal(size=(2, pack.space.feature_dim)))
    assert tiles.shape == (2, 128, 128, 3)
    assert (tiles[0] != tiles[1]).any()


@pytest.mark.parametrize("tissue", TISSUES)
def test_the_fidelity_is_measured_beside_baselines_and_is_on_the_card(out, tissue):
    shown = page_table(out, "measure").set_index("measure")
    figures = as_numbers(shown[tissue].drop("Artifacts that repeat"))
    assert figures["Held-out tiles"] == HELD_OUT_TILES
    assert_within(figures["Share that is nearest to its own source"], 0, 1)
    errors = figures.filter(like="L1")
    assert len(errors) == 7
    assert (errors > 0).all()
    # The quick generator is all but untrained, so a real tile and the trained starter must both do better.
    assert errors["Feature L1 of the nearest training tile"] < errors["Feature L1 of the reconstruction"]
    assert errors["L1 in the starter's features, of its own reconstruction"] < errors["L1 in the starter's features"]
    card = (out / "pancancer/README.md").read_text(encoding="utf-8")
    assert all(f"| {' | '.join(row)} |" in card for row in shown.itertuples())


def test_each_example_crop_is_another_patients_and_has_its_traits(out):
    traits = pd.read_csv(out / "tcga-brca/traits.csv", index_col="file")
    assert set(traits.index) == {file.name for file in (out / "tcga-brca").glob("*.jpg")}
    assert traits.index.str[3:].nunique() == 8
    assert_within(traits)
    assert (traits.std() > 0).all()


def test_the_page_lacks_only_means_over_the_scores_that_passed_where_none_did(out):
    without = {tissue for tissue in TISSUES if not performance_of(out, tissue)["passed"].any()}
    means = ["mean r of those", "with hospitals held out"] if without else []
    assert blanks_on_page(out) == dict.fromkeys(means, without)
