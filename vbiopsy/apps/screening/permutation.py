"""A permutation test of cross-validated skill in which the model learns again from every permutation.

Shuffling labels against fixed held-out scores is too liberal, since the folds trained on one another. A full refit of
each permutation is too slow, so the statistic is the held-out AUROC of the regression's first Newton step. Labels move
only within folds, which keeps the folds stratified as they were drawn.
"""

from dataclasses import dataclass

import numpy as np

from vbiopsy.apps.screening.model import PatientTiles, first_newton_step

ENOUGH_EXCEEDANCES = 30
FIRST_BATCH, MOST_VALUES_AT_ONCE = 128, 2**20


@dataclass(frozen=True)
class PermutationTest:
    p: float
    permutations: int


def permutation_test(
    tiles: PatientTiles,
    positive: np.ndarray,
    folds: np.ndarray,
    blocks: np.ndarray,
    most: int,
    rng: np.random.Generator,
) -> PermutationTest:
    """Labels are exchanged within `blocks`. It stops once p is plainly large, by Besag and Clifford's exact rule."""
    steps = {
        fold: first_newton_step(tiles.only(folds != fold), tiles.only(folds == fold), positive[folds != fold].mean())
        for fold in np.unique(folds)
    }

    def rank_sums(labels: np.ndarray) -> np.ndarray:
        total = np.zeros(len(labels))
        for fold, step in steps.items():
            order = np.argsort(labels[:, folds != fold] @ step.T, axis=1)
            total += np.take_along_axis(labels[:, folds == fold], order, axis=1) @ np.arange(len(step), dtype=float)
        return total

    truth = positive.astype(np.float32)
    observed, exceeding, done = rank_sums(truth[None])[0], 0, 0
    exchangeable = [(folds == fold) & (blocks == block) for fold in steps for block in np.unique(blocks[folds == fold])]
    while done < most:
        labels = np.tile(truth, (min(most - done, max(FIRST_BATCH, min(done, MOST_VALUES_AT_ONCE // len(truth)))), 1))
        for patients in exchangeable:
            labels[:, patients] = rng.permuted(labels[:, patients], axis=1)
        reached = np.flatnonzero(rank_sums(labels) >= observed)
        if exceeding + len(reached) >= ENOUGH_EXCEEDANCES:
            needed = done + int(reached[ENOUGH_EXCEEDANCES - exceeding - 1]) + 1
            return PermutationTest(ENOUGH_EXCEEDANCES / needed, needed)
        exceeding, done = exceeding + len(reached), done + len(labels)
    return PermutationTest((exceeding + 1) / (most + 1), most)
