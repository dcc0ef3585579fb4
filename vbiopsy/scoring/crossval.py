"""Cross-validation of scorers, with each patient or each site in one fold."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold

from vbiopsy.core.errors import InputError
from vbiopsy.core.progress import track
from vbiopsy.scoring.labels import Labels
from vbiopsy.scoring.settings import ScorerSettings
from vbiopsy.scoring.training import train_scorers


@dataclass(frozen=True)
class ScorerValidation:
    folds: np.ndarray
    """Each bag's fold, from 1."""
    scores: pd.DataFrame
    """Out of fold, from whole bags."""
    truth: pd.DataFrame
    """What each score should have been: the number, or 1 and 0 for a class; NaN where the label is missing."""
    performance: pd.DataFrame
    """`score, meaning, n, metric, whole_bag, mean_vector`: AUROC for a class, else r centered within folds."""


def cross_validate(
    bags: Sequence[np.ndarray],
    labels: Labels,
    settings: ScorerSettings,
    *,
    sites: np.ndarray | None = None,
    seed: int = 0,
    device: torch.device | str = "cpu",
) -> ScorerValidation:
    """One bag a patient. With `sites`, no site is in both the training and the test part of a fold."""
    folds = assign_folds(labels, np.arange(len(bags)) if sites is None else sites, settings.folds, seed)
    truth = _truth(labels)
    by_bag, by_mean = np.empty(truth.shape), np.empty(truth.shape)
    for fold in track(np.unique(folds), "Cross-validating scorers"):
        train, test = np.flatnonzero(folds != fold).tolist(), np.flatnonzero(folds == fold).tolist()
        scorers = train_scorers([bags[row] for row in train], labels.rows(train), settings, seed=seed, device=device)
        by_bag[test] = [scorers.score_bag(bags[row]).scores for row in test]
        by_mean[test] = scorers.score(np.stack([bags[row].mean(axis=0) for row in test]))

    rows = []
    described = [(pair, bool(target.classes)) for target in labels.targets for pair in target.meanings.items()]
    for column, ((name, meaning), is_class) in enumerate(described):
        known = truth[name].notna().to_numpy()
        real, measure = truth[name].to_numpy()[known], _auroc if is_class else _centered_r
        results = [measure(real, scores[known, column], folds[known]) for scores in (by_bag, by_mean)]
        rows.append((name, meaning, int(known.sum()), "AUROC" if is_class else "r", *results))
    performance = pd.DataFrame(rows, columns=["score", "meaning", "n", "metric", "whole_bag", "mean_vector"])
    return ScorerValidation(folds, pd.DataFrame(by_bag.astype(np.float32), columns=truth.columns), truth, performance)


def assign_folds(labels: Labels, groups: np.ndarray, most_folds: int, seed: int) -> np.ndarray:
    """Folds of whole groups, balanced in the first target that has classes."""
    n_folds = min(most_folds, len(np.unique(groups)))
    if n_folds < 2:
        raise InputError("all patients are of one site; cross-validate by patient instead")
    with_classes = [labels.values[:, column] for column, target in enumerate(labels.targets) if target.classes]
    strata = np.nan_to_num(with_classes[0], nan=-1) if with_classes else np.zeros(len(groups))
    if np.unique(strata, return_counts=True)[1].max() < n_folds:
        strata = np.zeros(len(groups))
    # Shuffled here, so that the folds do not depend on how a release of scikit-learn shuffles.
    names, codes = np.unique(groups, return_inverse=True)
    shuffled = np.random.default_rng(seed).permutation(len(names))[codes]
    folds = np.zeros(len(groups), int)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        for fold, (_, test) in enumerate(StratifiedGroupKFold(n_folds).split(strata, strata, shuffled), start=1):
            folds[test] = fold
    return folds


def _truth(labels: Labels) -> pd.DataFrame:
    columns = {}
    for target, values in zip(labels.targets, labels.values.T, strict=True):
        for name, output in zip(target.meanings, target.scored_outputs, strict=True):
            columns[name] = np.where(np.isnan(values), np.nan, values == output) if target.classes else values
    return pd.DataFrame(columns)


def _auroc(real: np.ndarray, scores: np.ndarray, folds: np.ndarray) -> float:
    return float(roc_auc_score(real, scores))


def _centered_r(real: np.ndarray, scores: np.ndarray, folds: np.ndarray) -> float:
    """Predictions lean toward the training mean, which runs against the held-out mean; centering removes that."""
    _, fold, sizes = np.unique(folds, return_inverse=True, return_counts=True)
    first, second = (values - (np.bincount(fold, values) / sizes)[fold] for values in (real, scores))
    spread = np.linalg.norm(first) * np.linalg.norm(second)
    return float(first @ second / spread) if spread else np.nan
