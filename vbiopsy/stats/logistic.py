"""Logistic regression with a ridge penalty."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.linear_model import LogisticRegression


def fit_penalized(
    model: LogisticRegression, features: np.ndarray, labels: ArrayLike, penalty: float, weights: ArrayLike = 1.0
) -> LogisticRegression:
    """It lowers the weighted sum of the losses, plus `penalty` times half the squared coefficients.

    The weights carry the penalty, since scikit-learn 1.10 warns of `C` and earlier ones lack its `alpha`.
    """
    return model.fit(features, labels, np.full(len(features), weights) / penalty)
