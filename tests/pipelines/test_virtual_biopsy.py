import json

import pandas as pd
import pytest

from tests.support.figures import (
    assert_benjamini_hochberg,
    assert_intervals,
    assert_within,
    blanks_on_page,
)

BRCA = "paired-tcga-brca/mri_radiomics.csv", "paired-tcga-brca/histology_hif.csv.gz"
ESCA = "tcga-esca/signature_scores.csv.gz", "tcga-esca/ctranspath_slide_means.csv.gz"
SOURCES = {"brca": BRCA, "brca-paper": BRCA, "esca-vectors": ESCA}


@pytest.fixture
def experiments(out):
    return pd.read_csv(out / "experiments.csv", index_col="folder")


@pytest.mark.parametrize("name", SOURCES)
def test_everyone_in_both_tables_is_paired_and_everyone_with_inputs_is_predicted(out, data, experiments, name):
    inputs, targets = (set(pd.read_csv(data / file, usecols=[0]).squeeze().str[:12]) for file in SOURCES[name])
    assert experiments.loc[name, "patients"] == len(inputs & targets)
    scores = pd.read_csv(out / name / "scores.csv", index_col="patient")
    assert set(scores.index) == inputs
    assert scores.shape[1] == experiments.loc[name, "of"]
    assert_within(scores)


@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.parametrize(("file", "column"), [("agreement.csv", "found"), ("agreement_adjusted.csv", "adjusted found")])
def test_the_scores_that_agree_are_those_within_the_false_discovery_rate(out, experiments, name, file, column):
    agreement = pd.read_csv(out / name / file)
    assert len(agreement) == experiments.loc[name, "of"]
    assert_intervals(agreement, "r", "ci_low", "ci_high", -1, 1)
    assert_benjamini_hochberg(agreement)
    assert experiments.loc[name, column] == (agreement["q"] <= 0.05).sum()


@pytest.mark.parametrize("name", SOURCES)
def test_the_errors_are_ratios_to_a_constants_and_the_intervals_cover(out, experiments, name):
    summary = json.loads((out / name / "summary.json").read_text(encoding="utf-8"))
    for predictor in "encoder", "ridge", "site":
        low, high = summary["l1_ci"][predictor]
        assert 0 < low < summary["l1"][predictor] < high
        assert experiments.loc[name, predictor] == pytest.approx(summary["l1"][predictor] / summary["l1"]["constant"])
    # Three standard errors of a share of 0.9 among 88 patients are 0.1.
    assert summary["interval_coverage"] == pytest.approx(0.9, abs=0.1)
    assert_within(experiments.loc[name, ["p", "adjusted p"]], 0, 1)


def test_expression_tells_about_esophageal_histology_since_both_show_the_subtype(experiments):
    esca = experiments.loc["esca-vectors"]
    assert esca["encoder"] < 1
    assert esca["p"] < 0.001
    assert esca["found"] > 0.05 * esca["of"]


def test_lymphocytes_on_the_real_slides_go_with_immune_expression(out):
    measured = pd.read_csv(out / "brca/agreement_measured.csv")
    assert list(measured["measured"]) == ["CD8A", "LIexpression_score"]
    assert_intervals(measured, "r", "ci_low", "ci_high", -1, 1)
    assert_within(measured["r_slide"], 0, 1)


def test_the_page_lacks_only_the_size_of_tumors_that_have_no_mri(out, experiments):
    assert blanks_on_page(out) == {"size": {experiments.loc["esca-vectors", "experiment"]}}
