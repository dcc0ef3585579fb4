import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from vbiopsy.stats.odds_ratios import adjusted_odds_ratios, odds_ratio_curve
from vbiopsy.stats.votes import preference_p


def confounded(cases):
    """The grade has the effect, and necrosis follows it."""
    rng = np.random.default_rng(0)
    grade = rng.integers(1, 4, cases)
    features = pd.DataFrame({"grade": grade, "necrosis": rng.random(cases) < grade / 4}, dtype=float)
    return features, rng.logistic(size=cases) < 0.6 * (grade - 2)


def test_ratios_intervals_and_wald_tests_are_those_of_statsmodels():
    features, event = confounded(300)
    found, fit = adjusted_odds_ratios(features, event), sm.Logit(event, sm.add_constant(features)).fit(disp=0)
    expected = np.column_stack([np.exp(fit.params), np.exp(fit.conf_int()), fit.pvalues])[1:]
    np.testing.assert_allclose(found[["odds_ratio", "ci_low", "ci_high", "p"]], expected, rtol=1e-5)


def test_a_feature_that_one_class_never_has_gets_the_ratio_of_adding_a_half_to_each_count():
    counts = np.array([49, 0, 113, 18])
    present, event = np.repeat([0, 0, 1, 1], counts), np.repeat([False, True, False, True], counts)
    (found,) = adjusted_odds_ratios(pd.DataFrame({"vacuoles": present}), event).itertuples()
    a, b, c, d = counts + 0.5
    assert found.odds_ratio == pytest.approx(a * d / (b * c), rel=1e-3)
    assert np.log(found.ci_high / found.odds_ratio) == pytest.approx(1.96 * (1 / (counts + 0.5)).sum() ** 0.5, rel=1e-3)
    assert "Firth" in found.note


def test_a_constant_or_repeated_feature_loses_only_its_own_ratio():
    features, event = confounded(100)
    found = adjusted_odds_ratios(features.assign(always=0.1, again=1 - features["necrosis"]), event)
    np.testing.assert_allclose(
        found["odds_ratio"], [*adjusted_odds_ratios(features, event)["odds_ratio"], np.nan, np.nan]
    )


def test_under_ten_cases_of_a_class_give_no_ratio():
    found = adjusted_odds_ratios(confounded(60)[0], np.arange(60) < 9)
    assert found["odds_ratio"].isna().all()
    assert "has 9 cases" in found["note"][0]


def test_the_curve_narrows_to_the_whole_cohorts_ratio_and_gains_power():
    features, event = confounded(500)
    curve = odds_ratio_curve(features, event, seed=0)
    grade = curve[curve["term"] == "grade"].set_index("cases")
    assert list(grade.index) == [25, 50, 100, 200, 400, 500]
    assert grade["odds_ratio"][500] == pytest.approx(adjusted_odds_ratios(features, event)["odds_ratio"][0])
    widths = np.log(grade["ci_high"] / grade["ci_low"])
    assert widths[100] / widths[400] == pytest.approx(2, rel=0.1)
    assert grade["share_significant"][50] < 0.5 < grade["share_significant"][200]


def test_a_preference_has_the_p_of_relabelling_every_item():
    votes = np.array([[4, 0, 0], [2, 1, 1], [3, 0, 1], [0, 3, 0], [4, 0, 0]])
    totals = np.array([sum(picked) for picked in itertools.product(*votes)])
    assert preference_p(votes, 0) == pytest.approx(2 * (totals >= 13).mean())
    assert preference_p(votes, 2) == pytest.approx(2 * (totals <= 2).mean())
