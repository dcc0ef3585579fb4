"""From labels to directions, each with the AUROC that says whether it is worth looking at."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple

import numpy as np
import pandas as pd

from vbiopsy.apps.explain.inputs import LabelledExamples
from vbiopsy.apps.explain.methods.directions import Direction, fit_direction
from vbiopsy.classifiers.balance import assign_folds
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.scoring.labels import Labels
from vbiopsy.scoring.targets import Target
from vbiopsy.stats.bootstrap import Estimate
from vbiopsy.stats.classification import UNDEFINED, auroc

MOST_DIRECTIONS = 24


def fit_directions(
    labelled: LabelledExamples, positives: Sequence[str], folds: int, seed: int
) -> tuple[list[Direction], pd.DataFrame]:
    """The directions, and `direction, meaning, rows, positive, auroc, ci_low, ci_high`."""
    classes = [name for target in labelled.labels.targets for name in target.classes]
    unknown = [name for name in positives if not _named(name, classes)]
    if unknown:
        raise InputError(f"no target has the class {unknown[0]!r} (there are {some_of(classes, 12)}); check --positive")
    sides = [
        (side, ~np.isnan(values))
        for target, values in zip(labelled.labels.targets, labelled.labels.values.T, strict=True)
        for side in _sides(target, values, positives)
    ]
    if len(sides) > MOST_DIRECTIONS:
        raise InputError(f"{len(sides)} directions are over the limit of {MOST_DIRECTIONS}; choose with --positive")
    directions, rows = [], []
    for (name, meaning, positive), known in sides:
        features, positive = labelled.examples.features[known], positive[known]
        directions.append(fit_direction(name, features, positive, meaning))
        held_out = UNDEFINED
        if labelled.groups is not None:
            held_out = _held_out_auroc(features, positive, labelled.groups[known], folds, seed)
        rows.append((name, meaning, len(positive), int(positive.sum()), *astuple(held_out)))
    columns = ["direction", "meaning", "rows", "positive", "auroc", "ci_low", "ci_high"]
    return directions, pd.DataFrame(rows, columns=columns)


def folds_with_both_sides(positive: np.ndarray, groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each row's fold. There are fewer if a side has few patients, and only fold 0 if it has just one."""
    count = min(folds, *(len(set(groups[positive == side])) for side in (False, True)))
    if count < 2:
        return np.zeros(len(groups), int)
    fold_of = assign_folds(Labels.of(pd.DataFrame({"side": positive})), groups, count, seed)
    learnable = all(len(set(positive[fold_of != fold])) == 2 for fold in range(count))
    return fold_of * learnable


def _sides(target: Target, values: np.ndarray, positives: Sequence[str]) -> Iterator[tuple[str, str, np.ndarray]]:
    """A number is split at its median. A class stands against all the others."""
    if not target.classes:
        median = np.nanmedian(values)
        above = (values > median).any()
        meaning = f"{target.name} {'above' if above else 'at'} its median, {median:.4g}"
        yield f"{target.name}: high", meaning, values > median if above else values == median
        return
    asked = [code for code, name in enumerate(target.classes) if _named(name, positives)]
    for code in asked or target.scored_outputs:
        rest = target.classes[1 - code] if len(target.classes) == 2 else "the other classes"
        yield f"{target.name}: {target.classes[code]}", f"{target.classes[code]} rather than {rest}", values == code


def _named(name: str, names: Sequence[str]) -> bool:
    return name.casefold() in map(str.casefold, names)


def _held_out_auroc(features: np.ndarray, positive: np.ndarray, groups: np.ndarray, folds: int, seed: int) -> Estimate:
    fold_of = folds_with_both_sides(positive, groups, folds, seed)
    if not fold_of.any():
        return UNDEFINED
    positions = np.empty(len(features))
    for held in (fold_of == fold for fold in np.unique(fold_of)):
        positions[held] = features[held] @ fit_direction("a fold", features[~held], positive[~held]).step
    return auroc(positions, positive, groups, fold_of)
