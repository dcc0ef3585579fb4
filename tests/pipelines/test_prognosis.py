import numpy as np
import pandas as pd
import pytest
from lifelines.utils import concordance_index

from tests.support.figures import assert_intervals
from tests.support.outcomes import duke_recurrences


def main_metric(folder, metric):
    return pd.read_csv(folder / "performance.csv").query("metric == @metric").set_index("model")


def test_duke_has_the_workbooks_recurrences_and_the_c_of_its_predictions(out, data):
    outcomes, _ = duke_recurrences(data / "duke-features-clinical")
    predictions = pd.read_csv(out / "duke/predictions.csv", index_col="patient")
    assert predictions["event"].sum() == outcomes["event"].sum()
    assert set(predictions.index) >= set(outcomes.index)
    found = main_metric(out / "duke", "c_index")
    assert_intervals(found, "value", "ci_low", "ci_high", 0, 1)
    assert found.loc["clinical", "ci_low"] > 0.5, "stage and grade predict recurrence"
    folds = [rows for _, rows in predictions.groupby("fold")]
    by_fold = [concordance_index(rows["time"], -rows["combined"], rows["event"]) for rows in folds]
    expected = np.average(by_fold, weights=[rows["event"].sum() for rows in folds])
    assert found.loc["combined", "value"] == pytest.approx(expected, abs=0.01)


def test_ispy1_has_the_workbooks_responses_and_sites(out):
    predictions = pd.read_csv(out / "ispy1/predictions.csv")
    assert (len(predictions), predictions["event"].sum()) == (156, 46)
    assert main_metric(out / "ispy1", "auroc").loc["clinical", "ci_low"] > 0.5, "receptors predict response"
    sites = pd.read_csv(out / "ispy1/performance_by_site.csv").groupby("site")["patients"].first()
    assert sites["all sites"] == sites.drop("all sites").sum() == 156
