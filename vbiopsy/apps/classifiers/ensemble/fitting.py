"""Training an ensemble. Each member leaves out one fold of the patients, on whom the thresholds are then fixed."""

import numpy as np
import pandas as pd

from vbiopsy.apps.classifiers.ensemble.cases import Cases
from vbiopsy.apps.classifiers.ensemble.model import Ensemble
from vbiopsy.apps.classifiers.ensemble.settings import EnsembleSettings
from vbiopsy.apps.classifiers.ensemble.verdicts import Verdicts, fit_rule, judge
from vbiopsy.classifiers.balance import assign_folds
from vbiopsy.classifiers.fit import Trainer
from vbiopsy.core.errors import InputError


def fit_ensemble(trainer: Trainer, cases: Cases, rows: np.ndarray, settings: EnsembleSettings, seed: int) -> Ensemble:
    """From the trainer's tiles at these positions, and no others."""
    labels = trainer.labels.rows(rows)
    own = cases.rows(rows)
    patients = len(set(own.patients))
    if patients < settings.members:
        raise InputError(f"{patients} training patients are too few for {settings.members} members; lower --members")
    folds = assign_folds(labels, own.patients, settings.members, seed)
    members = []
    unseen = np.empty((len(rows), sum(target.outputs for target in labels.targets)))
    for fold in range(settings.members):
        balanced = settings.subsets == "balanced"
        chosen = balanced_subset(labels.values[:, 0], own.patients, folds, fold, seed) if balanced else folds != fold
        members.append(trainer.fit(rows[chosen], seed + fold))
        unseen[folds == fold] = trainer.predict(members[-1], rows[folds == fold])
    return Ensemble.of(members, fit_rule(settings.combine, labels.targets, unseen, own, settings), cases.unit)


def balanced_subset(
    classes: np.ndarray, patients: np.ndarray, folds: np.ndarray, left_out: int, seed: int
) -> np.ndarray:
    """A mask of all the rarest class's tiles, and of whole patients with about as many of each other class.

    Those patients are taken from the next fold onward, and that fold is always taken whole, so that between them the
    members learn from every tile.
    """
    codes, names = pd.factorize(patients, sort=True)
    turn = (folds - left_out - 1) % (folds.max() + 1)
    place = turn * len(names) + np.random.default_rng(seed).permutation(len(names))[codes]
    of_class = [(classes == kind) & (folds != left_out) for kind in np.unique(classes[folds != left_out])]
    wanted = min(rows.sum() for rows in of_class)
    chosen = turn == 0
    for rows in of_class:
        chosen |= rows & (place <= np.sort(place[rows])[wanted - 1])
    return chosen


def held_out_verdicts(trainer: Trainer, ensemble: Ensemble, cases: Cases, rows: np.ndarray, fold: int) -> Verdicts:
    predictions = np.stack([trainer.predict(member, rows) for member in ensemble.members])
    return judge(ensemble.spec.rule, ensemble.targets, predictions, cases.rows(rows), fold)
