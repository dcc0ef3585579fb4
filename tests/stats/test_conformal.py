import numpy as np
import pytest

from vbiopsy.stats.conformal import conformal_margin, tail_limit


@pytest.mark.parametrize("patients", [9, 19, 49])
def test_a_new_error_is_covered_at_the_stated_rate(patients):
    errors = np.random.default_rng(0).standard_t(2, (patients + 1, 20_000))
    assert (np.abs(errors[0]) <= conformal_margin(errors[1:], 0.9)).mean() == pytest.approx(0.9, abs=0.01)


def test_too_few_known_errors_give_an_unbounded_interval():
    errors = np.tile(np.arange(1.0, 10)[:, None], 2)
    errors[0, 1] = np.nan
    assert conformal_margin(errors, 0.9).tolist() == [9, np.inf]


@pytest.mark.parametrize("patients", [20, 60, 1000])
def test_the_tail_limit_is_passed_once_in_a_hundred(patients):
    samples = np.random.default_rng(0).exponential(size=(2000, patients))
    assert np.mean([np.exp(-tail_limit(sample, 0.01)) for sample in samples]) == pytest.approx(0.01, rel=0.15)


def test_a_gross_outlier_does_not_raise_the_tail_limit():
    values = np.sort(np.random.default_rng(0).exponential(size=50))
    assert tail_limit(np.append(values[:-1], 1e9), 0.01) == tail_limit(values, 0.01)
