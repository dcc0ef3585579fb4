"""ComBat (Johnson, Li and Rabinovic, 2007) with parametric priors, as a transform that is fitted once, then applied."""

from dataclasses import dataclass

import numpy as np

MIN_SITE_PATIENTS = 5
_ITERATIONS = 30
_TINY = 1e-12


@dataclass(frozen=True)
class Combat:
    sites: tuple[str, ...]
    gain: np.ndarray
    """[sites, columns]"""
    offset: np.ndarray

    def apply(self, values: np.ndarray, sites: np.ndarray) -> np.ndarray:
        """Rows of any other site are left as they are, so no prediction depends on who else is predicted."""
        adjusted = values.copy()
        for site, gain, offset in zip(self.sites, self.gain, self.offset, strict=True):
            adjusted[sites == site] = values[sites == site] * gain + offset
        return adjusted


def fit_combat(values: np.ndarray, sites: np.ndarray) -> Combat:
    """Fit on [patients, columns] without missing values. Small sites and the empty name are not adjusted."""
    names, counts = np.unique(sites[sites != ""], return_counts=True)
    names = names[counts >= MIN_SITE_PATIENTS]
    if len(names) < 2:
        return Combat((), *np.empty((2, 0, values.shape[1])))
    groups = [values[sites == name].astype(float) for name in names]
    sizes = np.array([len(group) for group in groups])[:, None]
    means = np.array([group.mean(axis=0) for group in groups])
    squares = np.array([group.var(axis=0) for group in groups]) * sizes
    grand_mean = (means * sizes).sum(axis=0) / sizes.sum()
    pooled_sd = np.sqrt(squares.sum(axis=0) / sizes.sum())

    # A column that is constant within every site only names the site: it loses its site means.
    gain, offset, varies = np.ones_like(means), grand_mean - means, pooled_sd > 1e-6
    if varies.any():
        center, unit = grand_mean[varies], pooled_sd[varies]
        shift, variance = _shrink((means[:, varies] - center) / unit, squares[:, varies] / unit**2, sizes)
        gain[:, varies] = 1 / np.sqrt(variance)
        offset[:, varies] = center - (center + shift * unit) * gain[:, varies]
    return Combat(tuple(str(name) for name in names), gain, offset)


def _shrink(means: np.ndarray, squares: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Empirical Bayes estimates of each site's shift (normal prior) and variance (inverse gamma prior)."""

    def moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        spread = values.var(axis=1, keepdims=True, ddof=min(1, values.shape[1] - 1))
        return values.mean(axis=1, keepdims=True), spread + _TINY

    variance = squares / (sizes - 1) + _TINY
    prior_shift, shift_spread = moments(means)
    prior_variance, variance_spread = moments(variance)
    shape = 2 + prior_variance**2 / variance_spread
    scale = prior_variance * (shape - 1)
    for _ in range(_ITERATIONS):
        shift = (sizes * shift_spread * means + variance * prior_shift) / (sizes * shift_spread + variance)
        variance = (scale + (squares + sizes * (means - shift) ** 2) / 2) / (sizes / 2 + shape - 1)
    return shift, variance
