from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from sklearn.metrics import roc_auc_score

from vbiopsy.apps.screening import permutation
from vbiopsy.apps.screening.model import LOGIT_VARIANCE, PatientTiles, first_newton_step, fit_logistic
from vbiopsy.apps.screening.questions import Question, questions
from vbiopsy.apps.screening.settings import ScreenSettings
from vbiopsy.apps.screening.trials import Screen


def simulated(n, effect, seed=0, width=6):
    """Tiles share their patient's offset, which a model that saw the patient could recognize."""
    rng = np.random.default_rng(seed)
    positive = rng.permutation(n) < n // 3
    centers = rng.normal(size=(n, width)) + effect * positive[:, None] * (np.arange(width) < 2)
    return [center + 0.3 * rng.normal(size=(rng.integers(1, 6), width)) for center in centers], positive


def screen_of(bags, answers, **options):
    names = [f"p{n:03}" for n in range(len(bags))]
    asked = [Question("all", f"m{n}", "yes", pd.Series(each, names)) for n, each in enumerate(answers)]
    blocks = pd.Series(options.pop("blocks"), names) if "blocks" in options else None
    return Screen(dict(zip(names, bags, strict=True)), asked, ScreenSettings(**options), 0, blocks)


def design(tiles):
    mean = np.average(tiles.features, axis=0, weights=tiles.weights)
    scale = np.sqrt(np.average((tiles.features - mean) ** 2, axis=0, weights=tiles.weights))
    return lambda features: np.column_stack([np.ones(len(features)), (features - mean) / scale])


def test_the_fit_minimizes_the_loss_in_which_every_patient_weighs_the_same():
    bags, positive = simulated(40, 1)
    tiles = PatientTiles.of(bags)
    standardized = design(tiles)

    def loss(beta):
        each = (
            np.logaddexp(0, (-1 if y else 1) * (standardized(bag) @ beta)).mean()
            for bag, y in zip(bags, positive, strict=True)
        )
        return sum(each) + 6 / LOGIT_VARIANCE * beta[1:] @ beta[1:] / 2

    beta = optimize.minimize(loss, np.zeros(7)).x
    expected = [(1 / (1 + np.exp(-standardized(bag) @ beta))).mean() for bag in bags]

    np.testing.assert_allclose(fit_logistic(tiles, positive).probabilities(tiles), expected, atol=0.01)


@pytest.mark.parametrize("width", [6, 200], ids=["more tiles", "more features"])
def test_the_linear_scores_are_newtons_first_step(width):
    bags, positive = simulated(30, 1, width=width)
    train, test, y = PatientTiles.of(bags[:20]), PatientTiles.of(bags[20:]), positive[:20]
    x, penalty = design(train)(train.features), np.diag([0, *[width / LOGIT_VARIANCE] * width])
    hessian = y.mean() * (1 - y.mean()) * x.T @ (train.weights[:, None] * x) + penalty
    step = np.linalg.solve(hessian, x.T @ (train.weights * (y.repeat(train.counts) - y.mean())))
    expected = [(design(train)(bag) @ step).mean() for bag in bags[20:]]

    scores = first_newton_step(train, test, y.mean()) @ y

    np.testing.assert_allclose((scores - y.mean()) / (y.mean() * (1 - y.mean())), expected, atol=2e-3)


def test_p_matches_the_enumeration_of_all_permutations(monkeypatch):
    monkeypatch.setattr(permutation, "ENOUGH_EXCEEDANCES", 10**6)
    tiles, folds = PatientTiles.of(simulated(12, 0, seed=3)[0]), np.arange(12) // 4
    steps = [first_newton_step(tiles.only(folds != fold), tiles.only(folds == fold), 0.5) for fold in range(3)]
    labellings = [
        np.concatenate([np.isin(range(4), pair) for pair in pairs])
        for pairs in product(combinations(range(4), 2), repeat=3)
    ]
    areas = np.array(
        [sum(roc_auc_score(y[folds == f], steps[f] @ y[folds != f]) for f in range(3)) for y in labellings]
    )
    chosen = np.argsort(areas)[-30]

    found = permutation.permutation_test(
        tiles, labellings[chosen], folds, np.zeros(12), 20_000, np.random.default_rng(0)
    )

    assert found.p == pytest.approx((areas >= areas[chosen]).mean(), abs=0.01)


def test_p_is_uniform_where_patients_differ_but_labels_mean_nothing():
    bags, positive = simulated(45, 0)
    rng = np.random.default_rng(1)

    p = screen_of(bags, [rng.permutation(positive) for _ in range(200)], permutations=199).significance()["p"]

    assert 0.02 <= (p <= 0.05).mean() <= 0.085
    assert 0.42 < p.mean() < 0.6


def test_a_lone_marker_can_be_found_among_many_and_not_once_shuffled():
    bags, positive = simulated(60, 3)
    plan = screen_of(bags, [positive, *(np.random.default_rng(n).permutation(positive) for n in range(1, 50))])

    assert plan.most_permutations == 12_500
    assert np.flatnonzero(plan.significance()["q"] <= 0.02).tolist() == [0]
    assert plan.shuffled(1).significance()["q"].min() > 0.02


def test_a_link_that_the_site_explains_is_not_found_within_sites():
    bags, site = simulated(120, 4)
    marker = np.random.default_rng(2).random(120) < np.where(site, 0.9, 0.1)

    assert screen_of(bags, [marker]).significance()["p"][0] < 0.001
    assert screen_of(bags, [marker], blocks=site).significance()["p"][0] > 0.05


def test_a_folds_threshold_and_scores_ignore_its_own_patients():
    bags, positive = simulated(45, 1.5)
    (before,) = screen_of(bags, [positive], permutations=99).run().held_out
    first, *others = np.flatnonzero(before["fold"] == 1)
    for patient in others:
        bags[patient] = bags[patient] * -3

    (after,) = screen_of(bags, [positive], permutations=99).run().held_out

    assert before.groupby("fold")["truth"].sum().tolist() == [5, 5, 5]
    assert after.iloc[first].tolist() == before.iloc[first].tolist()
    assert (after["threshold"] != before["threshold"])[before["fold"] != 1].all()


def test_markers_become_yes_or_no_questions():
    markers = {
        "age": pd.Series([1.0, 2, 3, 4, 5, 5], list("abcdef")),
        "type": pd.Series(pd.Categorical(list("xyzxyx")), list("abcdef")),
    }

    asked = questions(markers, pd.Series(list("AAABBB"), list("abcdef")))

    assert [(one.cohort, one.positive, "".join(one.answers.index[one.answers])) for one in asked] == [
        ("A", "> 2", "c"), ("A", "x", "a"), ("A", "y", "b"), ("A", "z", "c"), ("B", "≥ 5", "ef"), ("B", "y", "e"),
    ]  # fmt: skip
