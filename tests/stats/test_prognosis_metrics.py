"""Each measure of a prognostic model against another library's."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from dcurves import dca
from lifelines import KaplanMeierFitter
from scipy.special import expit
from sklearn.metrics import brier_score_loss, roc_auc_score
from sksurv import metrics as sksurv
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

from vbiopsy.stats.classification import auroc, auroc_difference
from vbiopsy.stats.outcomes.kaplan_meier import fit_curve
from vbiopsy.stats.outcomes.sample import Kind
from vbiopsy.stats.prognosis import curves
from vbiopsy.stats.prognosis.horizon import Standing, observed_risk
from vbiopsy.stats.prognosis.metrics import Judge, estimate_of
from vbiopsy.stats.prognosis.patients import Outcomes

HORIZON = 20.0
MODELS = ["clinical", "combined"]


def predictions(kind=Kind.SURVIVAL, n=240, folds=1, whole_times=False, seed=0):
    """The clinical model has three levels, and so many ties."""
    rng = np.random.default_rng(seed)
    clinical = rng.choice([-0.6, 0, 0.6], n)
    combined = clinical + rng.normal(0, 0.8, n)
    until_event = rng.exponential(30 * np.exp(-combined))
    until_lost = rng.uniform(1, 60, n)
    time = np.minimum(until_event, until_lost)
    table = pd.DataFrame({"patient": range(n), "repeat": 1, "fold": np.arange(n) % folds + 1})
    table["time"] = np.ceil(time) if whole_times else time
    table["event"] = (until_event <= until_lost).astype(int)
    if kind is Kind.BINARY:
        table = table.assign(time=0.0, event=(combined + rng.logistic(size=n) > 0).astype(int))
    for name, predictor in zip(MODELS, (clinical, combined), strict=True):
        table[f"{name}_predictor"] = predictor
        table[name] = expit(predictor) if kind is Kind.BINARY else -np.expm1(-HORIZON / 30 * np.exp(predictor))
    return table


def judged(table, kind=Kind.SURVIVAL):
    return Judge(table, kind, HORIZON if kind is Kind.SURVIVAL else 0.0)


def values(table, kind=Kind.SURVIVAL):
    return judged(table, kind).performance().set_index(["model", "metric"])["value"]


def survival_by_horizon(rows):
    return KaplanMeierFitter().fit(rows["time"], rows["event"]).predict(HORIZON)


@pytest.mark.parametrize("name", MODELS)
def test_survival_measures_equal_scikit_survivals_and_lifelines(name):
    table = predictions()
    y = Surv.from_arrays(table["event"], table["time"])
    predictor = table[f"{name}_predictor"]
    cox = CoxPHSurvivalAnalysis().fit(predictor.to_frame(), y)
    expected = {
        "c_index": sksurv.concordance_index_censored(y["event"], y["time"], predictor)[0],
        "uno_c_index": sksurv.concordance_index_ipcw(y, y, predictor, tau=HORIZON)[0],
        "time_auc": sksurv.cumulative_dynamic_auc(y, y, predictor, [HORIZON])[0][0],
        "brier": sksurv.brier_score(y, y, 1 - table[name], [HORIZON])[1][0],
        "calibration_slope": cox.coef_[0],
        "observed_to_expected": (1 - survival_by_horizon(table)) / table[name].mean(),
    }
    assert values(table)[name][list(expected)].to_dict() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", MODELS)
def test_binary_measures_equal_scikit_learns_and_statsmodels(name):
    table = predictions(Kind.BINARY)
    logistic = sm.Logit(table["event"], sm.add_constant(table[f"{name}_predictor"])).fit(disp=0, cov_type="HC0")
    expected = {
        "auroc": roc_auc_score(table["event"], table[name]),
        "brier": brier_score_loss(table["event"], table[name]),
        "calibration_slope": logistic.params.iloc[1],
        "observed_to_expected": table["event"].sum() / table[name].sum(),
    }
    assert values(table, Kind.BINARY)[name][list(expected)].to_dict() == pytest.approx(expected, rel=1e-6)
    assert np.linalg.norm(judged(table, Kind.BINARY).slope(name).influence) == pytest.approx(logistic.bse.iloc[1])


def test_a_gain_is_the_combined_models_value_less_the_clinical_ones():
    found = values(predictions(folds=3))
    differences = {f"{metric}_gain": metric for metric in ("c_index", "uno_c_index", "time_auc")}
    for difference, metric in (differences | {"brier_change": "brier"}).items():
        assert found["combined", difference] == pytest.approx(found["combined", metric] - found["clinical", metric])


def test_c_counts_only_the_pairs_within_a_fold_also_with_tied_times():
    table = predictions(folds=4, whole_times=True)
    right, wrong, tied = sum(
        np.array(sksurv.concordance_index_censored(rows["event"] == 1, rows["time"], rows["clinical"])[1:4])
        for _, rows in table.groupby("fold")
    )
    assert values(table)["clinical", "c_index"] == pytest.approx((right + tied / 2) / (right + wrong + tied))


def test_an_offset_between_the_folds_models_moves_no_ranking_and_no_slope():
    table = predictions(folds=4)
    against_the_fold = -20 * table.groupby("fold")["event"].transform("mean")
    shifted = table.assign(combined_predictor=table["combined_predictor"] + against_the_fold)
    pd.testing.assert_frame_equal(judged(shifted).performance(), judged(table).performance())


def test_repeating_the_same_predictions_narrows_no_interval():
    table = predictions(folds=4)
    repeated = pd.concat([table.assign(repeat=repeat) for repeat in (1, 2, 3)], ignore_index=True)
    pd.testing.assert_frame_equal(judged(repeated).performance(), judged(table).performance())


@pytest.mark.parametrize("folds", [1, 4])
def test_the_aurocs_intervals_are_delongs(folds):
    table = predictions(Kind.BINARY, folds=folds)
    performance = judged(table, Kind.BINARY).performance()
    alone = auroc(table["combined"], table["event"], folds=table["fold"])
    gain = auroc_difference(table["combined"], table["clinical"], table["event"], folds=table["fold"])
    for metric, expected in {"auroc": alone, "auroc_gain": gain}.items():
        assert vars(estimate_of(performance, "combined", metric)) == pytest.approx(vars(expected), abs=1e-3)


def test_standard_errors_match_the_spread_over_new_cohorts():
    judges = [judged(predictions(n=150, seed=seed)) for seed in range(150)]
    measures = (
        lambda judge: judge.harrell("combined") - judge.harrell("clinical"),
        lambda judge: judge.uno("combined"),
        lambda judge: judge.auc_at(HORIZON)("combined"),
        lambda judge: judge.brier("combined"),
    )
    for measure in measures:
        found = list(map(measure, judges))
        stated = np.mean([np.linalg.norm(each.influence) for each in found])
        assert 0.85 < stated / np.std([each.value for each in found]) < 1.25


def test_censoring_weights_give_kaplan_meiers_risk_with_ties_and_a_study_that_ends_at_the_horizon():
    table = predictions(whole_times=True)
    table = table.assign(
        event=table["event"].where(table["time"] <= HORIZON, 0), time=table["time"].clip(upper=HORIZON)
    )
    outcomes = Outcomes.of(table, Kind.SURVIVAL)
    assert observed_risk(HORIZON, outcomes) == pytest.approx(1 - survival_by_horizon(table))
    assert Standing.at(HORIZON, outcomes).weight.mean() == pytest.approx(1)


@pytest.mark.parametrize("kind", Kind)
def test_the_decision_curve_equals_dcurves(kind):
    table = predictions(kind)
    timed = {"time": HORIZON, "time_to_outcome_col": "time"} if kind is Kind.SURVIVAL else {}
    thresholds = [0.1, 0.35, 0.5, 0.6]
    expected = dca(table, "event", MODELS, thresholds=thresholds, **timed)
    expected = expected.pivot_table("net_benefit", "threshold", "model").rename(columns={"all": "everyone"})
    found = curves.decision_curve(judged(table, kind)).set_index("threshold").loc[thresholds]
    np.testing.assert_allclose(found, expected[found.columns], atol=1e-9)


def test_calibration_bins_hold_the_mean_risk_and_kaplan_meiers():
    table = predictions()
    found = curves.calibration(judged(table)).set_index("model")
    assert found.loc["clinical", "predicted"].tolist() == pytest.approx(sorted(table["clinical"].unique()))
    bins = found.loc["combined"]
    assert bins["patients"].sum() == len(table)
    ranked = table.sort_values("combined")
    for row, (start, end) in zip(bins.itertuples(), pairwise([0, *bins["patients"].cumsum()]), strict=True):
        members = ranked.iloc[start:end]
        assert (row.predicted, row.observed) == pytest.approx(
            (members["combined"].mean(), 1 - survival_by_horizon(members))
        )


def test_the_auc_over_time_equals_scikit_survivals():
    table = predictions()
    found = curves.auc_over_time(judged(table)).query("model == 'combined'")
    y = Surv.from_arrays(table["event"], table["time"])
    assert len(found) == curves.AUC_TIMES
    np.testing.assert_allclose(found["value"], sksurv.cumulative_dynamic_auc(y, y, table["combined"], found["time"])[0])


def test_a_curves_table_has_lifelines_counts():
    table = predictions(whole_times=True)
    found = fit_curve("All", table["time"].to_numpy(), table["event"].to_numpy(bool)).table()
    expected = KaplanMeierFitter().fit(table["time"], table["event"]).event_table
    np.testing.assert_array_equal(
        found[["at_risk", "events", "censored"]], expected[["at_risk", "observed", "censored"]]
    )
