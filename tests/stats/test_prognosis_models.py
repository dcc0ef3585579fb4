"""Fitting prognostic models: against other libraries, on noise, on a planted signal, and without leaks."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from scipy.special import expit
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis
from sksurv.util import Surv
from statsmodels.api import GLM, families

from tests.support.prognosis import CASES, simulate
from vbiopsy.stats.outcomes.sample import Kind
from vbiopsy.stats.prognosis.coding import Category, ScoreCoding
from vbiopsy.stats.prognosis.metrics import MAIN_METRIC, Judge, estimate_of
from vbiopsy.stats.prognosis.patients import Outcomes
from vbiopsy.stats.prognosis.penalized import fit_penalized
from vbiopsy.stats.prognosis.validation import Validator, predict
from vbiopsy.stats.settings import PrognosisSettings

HORIZON = 30.0
ONCE = Validator(PrognosisSettings(repeats=1), HORIZON, groups=2, seed=0)
PAIR = replace(ONCE, names=("clinical", "combined"))


def survival_of(outcomes):
    return Surv.from_arrays(outcomes.event, outcomes.time)


def problem(kind):
    """Two unpenalized columns, then 40 correlated ones."""
    patients = simulate(0, kind, categorical=False, effect=0.5, columns=40)
    scores = patients.scores.to_numpy()
    design = np.column_stack([patients.covariates, scores + 0.7 * scores[:, [5]]])
    return patients.outcomes, design, np.arange(42) >= 2


def test_a_cox_elastic_net_equals_scikit_survivals():
    outcomes, design, penalized = problem(Kind.SURVIVAL)
    found = fit_penalized(outcomes.likelihood(), design, np.zeros(42), 9.0 * penalized, 1e-9 + penalized)
    factors = penalized / penalized.mean()  # as it would rescale them
    net = CoxnetSurvivalAnalysis(alphas=[10 / 200 * penalized.mean()], l1_ratio=0.9, penalty_factor=factors, tol=1e-14)
    assert 3 < np.count_nonzero(found) < 30
    np.testing.assert_allclose(found, net.fit(design, survival_of(outcomes)).coef_[:, 0], atol=1e-4)


def test_a_cox_ridge_with_tied_times_equals_scikit_survivals():
    outcomes, design, penalized = problem(Kind.SURVIVAL)
    outcomes = replace(outcomes, time=np.ceil(outcomes.time / 3))
    l2 = 0.01 + 30.0 * penalized
    expected = CoxPHSurvivalAnalysis(alpha=l2, ties="efron").fit(design, survival_of(outcomes)).coef_
    np.testing.assert_allclose(fit_penalized(outcomes.likelihood(), design, 0 * l2, 0 * l2, l2), expected, atol=1e-6)


def test_a_logistic_elastic_net_equals_statsmodels():
    outcomes, design, penalized = problem(Kind.BINARY)
    found = fit_penalized(outcomes.likelihood(), design, np.zeros(42), 9.0 * penalized, 1e-9 + penalized)
    model = GLM(outcomes.event.astype(float), design, families.Binomial())
    expected = model.fit_regularized(alpha=penalized * 10 / 200, L1_wt=0.9, start_params=found + 0.01).params
    assert 3 < np.count_nonzero(found) < 30
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_the_clinical_models_ratios_and_risks_equal_lifelines():
    patients = simulate(1, Kind.SURVIVAL, categorical=False, columns=2)
    patients = replace(patients, covariates=patients.covariates * 10 + 50)
    models = PAIR.fit(patients)
    table = patients.covariates.assign(time=patients.outcomes.time, event=patients.outcomes.event)
    cox = CoxPHFitter().fit(table, "time", "event")
    ratios = models.coefficients().query("model == 'clinical'").set_index("term")["coefficient"]
    assert ratios.to_dict() == pytest.approx(cox.params_.to_dict(), rel=2e-3)
    last_event = table["time"][table["event"] & (table["time"] <= HORIZON)].max()  # lifelines interpolates between
    expected = 1 - cox.predict_survival_function(table, times=[last_event]).iloc[0]
    np.testing.assert_allclose(predict(models, patients, HORIZON)["clinical"], expected, atol=1e-3)


def test_the_combined_model_leaves_its_clinical_terms_unpenalized():
    patients = simulate(2, Kind.BINARY, categorical=False, effect=0.6, columns=60)
    predicted = predict(PAIR.fit(patients), patients, 0)
    residuals = patients.outcomes.event - expit(predicted["combined_predictor"])
    # A penalty like the scores' would leave gradients of 5 or more.
    assert np.abs(residuals.to_numpy() @ patients.covariates.assign(intercept=1)).max() < 0.3


@pytest.mark.parametrize("kind", Kind)
def test_changing_a_test_folds_rows_changes_nothing_fitted(kind, monkeypatch):
    patients = simulate(3, kind, categorical=True, effect=0.5, columns=50, patients=120)
    rng = np.random.default_rng(0)
    patients = replace(
        patients,
        scores=patients.scores.mask(rng.random((120, 50)) < 0.1),
        covariates=patients.covariates.assign(age=rng.normal(size=120)).mask(rng.random((120, 3)) < 0.1),
        sources=np.arange(120) % 3,
    )
    fitted = []
    fit = Validator.fit
    monkeypatch.setattr(Validator, "fit", lambda *arguments: fitted.append(fit(*arguments)) or fitted[-1])
    before = ONCE.in_folds(patients)
    held = (before["fold"] == 3).to_numpy()
    outcomes = patients.outcomes
    changed = replace(
        patients,
        outcomes=Outcomes(kind, outcomes.time * np.where(held, 3, 1), outcomes.event ^ held),
        scores=patients.scores.mul(np.where(held, -50, 1), axis=0),
        covariates=patients.covariates.copy(),
    )
    changed.covariates.loc[held, ["stage", "age"]] = ["IV", 90.0]
    assert ONCE.in_folds(changed)["fold"].equals(before["fold"])
    assert [old == new for old, new in zip(fitted[:5], fitted[5:], strict=True)] == [False, False, True, False, False]


def test_500_columns_of_noise_seem_to_add_something_in_at_most_5_percent_of_cohorts():
    gains = []
    for case, seed in product(["numeric", "categorical", "binary"], range(1000, 1007)):
        judge = Judge(PAIR.in_folds(simulate(seed, **CASES[case])), CASES[case]["kind"], 0)
        *_, (_, _, gain) = judge.ranking("c", judge.harrell)
        gains.append(gain)
    assert np.mean([gain.low > 0 for gain in gains]) <= 0.05
    assert abs(np.mean([gain.value for gain in gains])) < 0.02


@pytest.mark.parametrize("kind", Kind)
def test_three_planted_scores_among_500_are_found_and_calibrated(kind):
    patients = simulate(4, kind, categorical=False, effect=0.8, patients=400)
    horizon = HORIZON if kind is Kind.SURVIVAL else 0
    performance = Judge(PAIR.in_folds(patients), kind, horizon).performance()
    assert estimate_of(performance, "combined", f"{MAIN_METRIC[kind]}_gain").low > 0
    assert estimate_of(performance, "combined", "calibration_slope").value == pytest.approx(1, abs=0.2)
    assert estimate_of(performance, "combined", "observed_to_expected").value == pytest.approx(1, abs=0.1)
    scores = PAIR.fit(patients).coefficients().query("kind == 'score'")
    assert set(scores.nlargest(3, "coefficient")["term"]) == {"score_0", "score_1", "score_2"}


def test_many_scores_that_each_tell_a_little_get_a_ridge():
    def diluted(seed, count):
        patients = simulate(seed, Kind.SURVIVAL, categorical=False, effect=0.5, patients=count)
        signal = patients.scores.iloc[:, :3].sum(axis=1)
        return replace(patients, scores=patients.scores.iloc[:, 3:].add(0.12 * signal, axis=0))

    models = PAIR.fit(diluted(5, 200))
    assert models.equations["combined"].penalty.l1 == 0
    judge = Judge(predict(models, diluted(6, 2000), HORIZON), Kind.SURVIVAL, HORIZON)
    assert judge.harrell("combined").value > judge.harrell("clinical").value + 0.05


def test_separation_twin_columns_and_a_wild_value_leave_every_risk_finite():
    patients = simulate(6, Kind.BINARY, categorical=True, effect=3, columns=4, patients=120)
    event = patients.outcomes.event
    scores = patients.scores.assign(twin=patients.scores["score_0"], perfect=event + 0.1, empty=np.nan, flat=7.0)
    scores.iloc[:3, 1] = [1e300, np.inf, 1e12]
    covariates = patients.covariates.assign(never=np.where(~event & (np.arange(120) < 30), "yes", "no"))
    predictions = ONCE.in_folds(replace(patients, scores=scores, covariates=covariates.assign(same=covariates["side"])))
    assert np.isfinite(predictions.drop(columns="patient")).all(axis=None)
    assert Judge(predictions, Kind.BINARY, 0).harrell("combined").value == 1


def test_each_source_of_scores_is_centered_on_its_own_training_patients():
    sources = np.arange(40) % 2
    scores = pd.DataFrame({"varies": np.arange(40) // 4 + 100.0 * sources, "only_by_source": 3.0 * sources})
    coding = ScoreCoding.fit(scores, sources)
    assert coding.names == ("varies",)
    coded = coding.columns(scores, sources)
    np.testing.assert_allclose(coded[::2], coded[1::2])


def test_a_rare_new_or_missing_level_counts_as_the_average():
    category = Category.fit(pd.Series(["b"] * 15 + ["a"] * 5 + ["rare", None], name="grade"))
    assert category.terms == ["grade: a against b"]
    assert category.columns(pd.Series([" A", "b", "rare", "new", None]))[:, 0].tolist() == [0.75, -0.25, 0, 0, 0]
