import numpy as np
import pytest
from scipy import stats

from vbiopsy.stats.outcomes.concordance import auroc_with_interval, compare_aurocs

CALLS, RATINGS, SCORES = (lambda x: x > 0.5), (lambda x: np.clip(np.round(x), -1, 2)), (lambda x: x)


def two_readings(scale, cases=200):
    rng = np.random.default_rng(0)
    event = np.arange(cases) < 0.4 * cases
    shared = rng.normal(size=cases)
    return *(scale(skill * event + shared + 0.6 * rng.normal(size=cases)).astype(float) for skill in (0.7, 1)), event


def bootstrapped_aurocs(score, event, resamples=20_000):
    """Cases are drawn within each class, and every pair is counted. Each call draws the same cases."""
    wins = (np.sign(score[event, None] - score[~event]) + 1) / 2
    rng = np.random.default_rng(1)
    rows, columns = (rng.multinomial(n, np.full(n, 1 / n), resamples) / n for n in wins.shape)
    return ((rows @ wins) * columns).sum(axis=1)


@pytest.mark.parametrize("scale", [CALLS, RATINGS, SCORES])
def test_the_interval_agrees_with_a_bootstrap(scale):
    score, _, event = two_readings(scale)
    resampled = bootstrapped_aurocs(score, event)
    auroc, low, high = auroc_with_interval(score, event)
    assert auroc == pytest.approx(resampled.mean(), abs=0.001)
    assert [low, high] == pytest.approx(np.quantile(resampled, [0.025, 0.975]), abs=0.004)


@pytest.mark.parametrize("scale", [CALLS, RATINGS, SCORES])
def test_the_paired_test_agrees_with_a_bootstrap(scale):
    first, second, event = two_readings(scale)
    gains = bootstrapped_aurocs(second, event) - bootstrapped_aurocs(first, event)
    found = compare_aurocs(first, second, event)
    assert [found.difference.low, found.difference.high] == pytest.approx(np.quantile(gains, [0.025, 0.975]), abs=0.004)
    assert stats.norm.isf(found.p / 2) == pytest.approx(abs(gains.mean()) / gains.std(), rel=0.04)


def test_readings_that_do_not_differ_have_p_1_and_a_certain_difference_has_none():
    score, _, event = two_readings(CALLS)
    assert compare_aurocs(score, score, event).p == 1
    assert np.isnan(compare_aurocs(np.zeros(len(event)), event.astype(float), event).p)
