import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from vbiopsy.stats.logistic import fit_penalized


@pytest.mark.filterwarnings("error::FutureWarning")
@pytest.mark.parametrize("penalty", [0.01, 30.0])
def test_it_finds_the_least_penalized_loss(penalty):
    rng = np.random.default_rng(0)
    features, weights = rng.normal(size=(60, 3)), rng.uniform(0.5, 2, 60)
    labels = features[:, 0] + rng.normal(size=60) > 0

    def loss(values):
        logits = features @ values[:3] + values[3]
        return weights @ (np.logaddexp(0, logits) - labels * logits) + penalty * values[:3] @ values[:3] / 2

    model = fit_penalized(LogisticRegression(tol=1e-8), features, labels, penalty, weights)
    np.testing.assert_allclose([*model.coef_[0], *model.intercept_], minimize(loss, np.zeros(4)).x, atol=1e-4)
