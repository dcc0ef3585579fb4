import numpy as np
import pytest

from vbiopsy.stats.combat import fit_combat
from vbiopsy.stats.stability import icc


@pytest.fixture
def cohort():
    rng, sites = np.random.default_rng(0), np.repeat(["a", "b"], [30, 12])
    values = rng.normal(size=(42, 25))
    values[30:] = values[30:] * rng.uniform(1.5, 3, 25) + rng.normal(2, 1, 25)
    return values, sites


def combat_from_the_papers_equations(values, sites):
    residuals = np.vstack([values[sites == site] - values[sites == site].mean(axis=0) for site in "ab"])
    alpha, sigma = values.mean(axis=0), np.sqrt((residuals**2).mean(axis=0))
    adjusted = []
    for site in "ab":
        z = (values[sites == site] - alpha) / sigma
        n, gamma_hat, delta = len(z), z.mean(axis=0), z.var(axis=0, ddof=1)
        tau, mean, variance = gamma_hat.var(ddof=1), delta.mean(), delta.var(ddof=1)
        shape, scale = (2 * variance + mean**2) / variance, (mean * variance + mean**3) / variance
        for _ in range(200):
            gamma = (n * tau * gamma_hat + delta * gamma_hat.mean()) / (n * tau + delta)
            delta = (scale + ((z - gamma) ** 2).sum(axis=0) / 2) / (n / 2 + shape - 1)
        adjusted.append(sigma * (z - gamma) / np.sqrt(delta) + alpha)
    return np.vstack(adjusted)


def test_combat_follows_the_published_equations(cohort):
    adjusted = fit_combat(*cohort).apply(*cohort)
    np.testing.assert_allclose(adjusted, combat_from_the_papers_equations(*cohort), atol=1e-8)
    assert np.abs(adjusted[:30].mean(axis=0) - adjusted[30:].mean(axis=0)).mean() < 0.3


@pytest.mark.parametrize("site", ["new", "", "tiny"])
def test_a_new_unknown_or_tiny_site_is_left_as_it_is(cohort, site):
    values, sites = cohort
    combat = fit_combat(values, np.array(["tiny", "tiny", *[""] * 6, *sites[8:]]))
    np.testing.assert_array_equal(combat.apply(values, np.full(42, site)), values)


def test_one_site_needs_no_harmonizing(cohort):
    values, sites = cohort[0], np.full(42, "a")
    np.testing.assert_array_equal(fit_combat(values, sites).apply(values, sites), values)


def test_a_column_that_only_names_the_site_becomes_constant(cohort):
    values, sites = cohort
    values[:, 0] = sites == "a"
    assert np.ptp(fit_combat(values, sites).apply(values, sites)[:, 0]) < 1e-12


def test_icc_reproduces_shrout_and_fleiss_and_skips_incomplete_patients():
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7], [99, np.nan, 0, 0]]
    assert icc(np.transpose(ratings)[:, :, None]) == pytest.approx([0.29], abs=0.005)
