from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from vbiopsy.stats import bootstrap
from vbiopsy.stats.agreement import Design, agreement, mean_correlation, overall_p


def table_of(predicted, real, folds=None, covariates=None):
    design = Design(np.zeros((1, len(real))) if folds is None else folds[None], folds is not None, covariates)
    return agreement(predicted[None], pd.DataFrame(real), design, 0.05)


@pytest.fixture
def pair():
    real, noise = np.random.default_rng(0).normal(size=(2, 60, 5))
    return real * [0, 0.2, 0.4, 0.8, -1] + noise, real


def test_an_external_cohort_gets_pearsons_r_and_interval(pair):
    table, reference = table_of(*pair), stats.pearsonr(*pair)
    np.testing.assert_allclose(table["r"], reference.statistic)
    np.testing.assert_allclose(table[["ci_low", "ci_high"]].T, reference.confidence_interval())
    np.testing.assert_allclose(table["q"], stats.false_discovery_control(table["p"]))


def test_a_negative_correlation_is_no_discovery(pair):
    assert table_of(*pair)["significant"].tolist()[3:] == [True, False]


def test_adjusted_r_is_the_partial_correlation_of_a_regression(pair):
    predicted, real = pair
    folds, covariates = np.arange(60) % 3, real[:, :2] + real[:, 3:]
    fit = sm.OLS(real[:, 3], np.column_stack([predicted[:, 3], covariates, np.eye(3)[folds]])).fit()
    row = table_of(predicted, real, folds, covariates).loc[3]
    assert row["r"] == pytest.approx(fit.tvalues[0] / np.hypot(fit.tvalues[0], np.sqrt(fit.df_resid)))
    assert np.arctanh(row["ci_high"]) - np.arctanh(row["r"]) == pytest.approx(1.96 * np.sqrt(2 / 53), rel=1e-3)


def test_predicting_the_training_mean_correlates_with_nothing(pair):
    real, folds = pair[1], np.arange(60) % 20
    means = np.array([real[folds != fold].mean(axis=0) for fold in folds])
    assert (stats.pearsonr(means, real).statistic < -0.3).all()
    assert (table_of(means, real, folds)["r"] == 0).all()


def test_one_shared_outlier_is_no_discovery(pair):
    predicted, real = pair
    predicted[0, 0] = real[0, 0] = 50
    row = table_of(predicted, real).loc[0]
    assert row["r"] > 0.9
    assert not row["significant"]


def test_constant_and_missing_targets_leave_the_others_alone(pair):
    predicted, real = pair
    real[:, 0], real[:, 1], real[:20, 3] = 7, np.nan, np.nan
    table = table_of(predicted, real)
    assert table["p"].isna().tolist() == [True, True, False, False, False]
    assert table["r"][3] == pytest.approx(stats.pearsonr(predicted[20:, 3], real[20:, 3]).statistic)


def test_folds_of_one_patient_allow_no_test(pair):
    assert table_of(*pair, folds=np.arange(60))["p"].isna().all()


def test_repeats_add_no_confidence(pair):
    predicted, real = pair
    folds = np.arange(60) % 5
    repeated = agreement(np.stack([predicted] * 4), pd.DataFrame(real), Design(np.stack([folds] * 4), True), 0.05)
    pd.testing.assert_frame_equal(repeated, table_of(predicted, real, folds))


def test_the_overall_test_uses_the_exact_permutation_variance():
    x, y = np.random.default_rng(1).normal(size=(2, 6, 3))
    sums = [((x - x.mean(axis=0)) * y[list(order)]).sum() for order in permutations(range(6))]
    expected = stats.norm.sf(sums[0] / np.std(sums))
    assert overall_p(x[None], y[None], Design(np.zeros((1, 6)), False)) == pytest.approx(expected)


def test_the_mean_correlation_lies_in_its_interval(pair):
    estimate = mean_correlation(pair[0][None], pair[1], Design(np.zeros((1, 60)), False), seed=0)
    assert estimate.value == pytest.approx(stats.pearsonr(*pair).statistic.mean())
    assert estimate.low < estimate.value < estimate.high


def test_bootstrap_intervals_match_scipys():
    values = np.random.default_rng(0).exponential(size=80)
    reference = stats.bootstrap((values,), np.mean, method="percentile", random_state=0).confidence_interval
    estimate = bootstrap.mean(values, seed=0)
    assert (estimate.low, estimate.high) == pytest.approx(tuple(reference), abs=0.03)


def test_the_interval_of_a_distance_between_patients_has_the_width_of_its_sampling_error():
    distances = [np.abs(x - x[:, None]) for x in np.random.default_rng(0).normal(size=(300, 100))]
    widths = [one.high - one.low for one in (bootstrap.mean_over_pairs(matrix, 0) for matrix in distances[:10])]
    assert np.mean(widths) == pytest.approx(2 * 1.96 * np.std([matrix.mean() for matrix in distances]), rel=0.2)
