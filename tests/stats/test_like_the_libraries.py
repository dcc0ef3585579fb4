"""What is written here to spare a slow import gives the numbers of the library that it stands in for."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.extmath import randomized_svd

from vbiopsy.stats.agreement import Design, agreement
from vbiopsy.stats.axes import main_axes
from vbiopsy.stats.closest import closest_others
from vbiopsy.stats.discovery import q_values


@pytest.mark.parametrize("shape", [(70, 36), (30, 200), (20, 20), (8, 3)])
def test_main_axes_are_those_of_scikit_learns_randomized_svd(shape):
    values = np.random.default_rng(0).normal(size=shape)
    count = min(shape) // 3
    reference = randomized_svd(values, count, n_iter=2, random_state=0)[2]
    np.testing.assert_allclose(main_axes(values, count), reference, atol=1e-9)
    assert main_axes(values.astype(np.float32), count).dtype == np.float32


@pytest.mark.parametrize("shape", [(600, 3), (20, 100)])
def test_closest_rows_are_scikit_learns_neighbors(shape):
    values = np.random.default_rng(0).random(shape)
    values[1] = values[0]
    distances, neighbors = closest_others(values, 4)
    reference, others = NearestNeighbors(n_neighbors=4).fit(values).kneighbors()
    np.testing.assert_allclose(distances, reference, atol=1e-6)
    np.testing.assert_array_equal(values[neighbors], values[others])
    assert neighbors[:2, 0].tolist() == [1, 0]


def test_q_values_are_scipys_for_the_tests_that_were_made():
    p = np.random.default_rng(0).choice([0, 1e-30, 0.01, 0.011, 0.3, 1, np.nan], (6, 7))
    q, tested = q_values(p), ~np.isnan(p)
    np.testing.assert_allclose(q[tested], stats.false_discovery_control(p[tested]), rtol=1e-12)
    assert np.isnan(q[~tested]).all()
    assert np.isnan(q_values([np.nan])).all()
    assert not len(q_values([]))


def test_agreement_ranks_ties_as_spearman_does():
    real, noise = np.random.default_rng(0).normal(size=(2, 40, 6))
    predicted, real = (real + noise).round(), real.round()
    table = agreement(predicted[None], pd.DataFrame(real), Design(np.zeros((1, 40)), False), 0.05)
    by_rank = np.diag(stats.spearmanr(predicted, real).statistic, 6)
    assert (by_rank < table["r"]).any()
    np.testing.assert_allclose(table["p"], stats.norm.sf(np.arctanh(np.minimum(by_rank, table["r"])) * 37**0.5))
