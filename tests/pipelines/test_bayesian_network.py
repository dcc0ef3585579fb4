from graphlib import TopologicalSorter

import numpy as np
import pandas as pd
import pytest
from scipy.stats.contingency import association

from tests.support.figures import (
    assert_accuracy,
    assert_benjamini_hochberg,
    assert_intervals,
    assert_within,
    blanks_on_page,
)

VARIABLES = 9


@pytest.fixture
def clinical(data):
    return pd.read_csv(data / "duke-features-clinical/clinical.csv", index_col="Patient ID").head(200)


def test_each_patient_has_a_risk_and_the_workbooks_outcome(out, clinical):
    risks = pd.read_csv(out / "duke/risks.csv", index_col="patient")
    recurred = clinical["Recurrence event(s)"] == 1
    assert (risks["outcome"] == "yes").to_dict() == recurred.to_dict()
    assert_within(risks["risk"], 0, 1)

    performance = pd.read_csv(out / "duke/performance.csv")
    assert performance[["n", "positives"]].to_numpy().tolist() == [[200, recurred.sum()]]
    assert_accuracy(performance)
    assert performance["sensitivity"].item() == pytest.approx(risks["high_risk"][recurred].mean())


def test_ages_and_times_are_in_years(out):
    table = pd.read_csv(out / "clinical.csv")
    assert_within(table["age"], 18, 100)
    assert_within(table["years"].dropna(), 0, 25)


def test_the_gain_is_the_difference_of_the_two_networks(out):
    table = pd.read_csv(out / "duke/auroc.csv", index_col="model")
    assert table.index.str.endswith(" alone").sum() == VARIABLES
    assert_intervals(table.drop("gain from the scores"), "auroc", "auroc_low", "auroc_high", 0, 1)
    assert_intervals(table.loc[["gain from the scores"]], "auroc", "auroc_low", "auroc_high", -1, 1)
    auroc = table["auroc"]
    assert auroc["gain from the scores"] == pytest.approx(auroc["network"] - auroc["without the scores"])
    assert auroc["Volume_cu_mm_Tumor alone"] > 0.5, "larger tumors recur more often"


def test_links_that_are_known_in_breast_cancer_are_found(out, clinical):
    pairs = pd.read_csv(out / "duke/pairs.csv")
    assert len(pairs) == VARIABLES * (VARIABLES - 1) // 2
    assert_benjamini_hochberg(pairs)
    assert_within(pairs["cramers_v"], 0, 1)
    found = {frozenset([row.first, row.second]): row for row in pairs[pairs["significant"]].itertuples()}
    assert frozenset(["T stage", "Volume_cu_mm_Tumor"]) in found, "the T stage is a class of size"
    counts = pd.crosstab(clinical["ER"], pd.to_numeric(clinical["TumorGradeN"], errors="coerce"))
    assert found[frozenset(["ER", "nuclear grade"])].cramers_v == pytest.approx(association(counts.to_numpy()))


def test_the_network_has_no_cycle_and_its_probabilities_add_up(out):
    edges = pd.read_csv(out / "duke/edges.csv")
    assert "age" not in set(edges["child"])
    assert list(TopologicalSorter(edges.groupby("child")["parent"].agg(set).to_dict()).static_order())
    probabilities = pd.read_csv(out / "duke/probabilities.csv")
    assert probabilities["variable"].nunique() == VARIABLES + 1
    assert_within(probabilities["probability"], 0, 1)
    np.testing.assert_allclose(probabilities.groupby(["variable", "given"], dropna=False)["probability"].sum(), 1)


def test_the_page_lacks_no_figure(out):
    assert blanks_on_page(out) == {}
