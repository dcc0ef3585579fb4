"""What networks other than the pack's extractor make of real and redrawn tiles."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.generator.evaluation.options import EvaluateOptions
from vbiopsy.classifiers.fit import Trainer, out_of_fold
from vbiopsy.classifiers.model import TileClassifier
from vbiopsy.classifiers.performance import Performance, correlation, leading, measure_patients_and_tiles
from vbiopsy.classifiers.predictions import Predictions
from vbiopsy.classifiers.settings import ClassifierSettings
from vbiopsy.classifiers.trained_on import PATIENTS_FILE, classifier_record, seen_among
from vbiopsy.core.errors import some_of
from vbiopsy.core.space import FeatureSpace
from vbiopsy.gan.fidelity import cohort_rows
from vbiopsy.inputs.labelled_tiles import GroupedTiles, LabelledTiles
from vbiopsy.learn.tile_sets import join_tiles
from vbiopsy.scoring.labels import Labels
from vbiopsy.stats.bootstrap import Estimate


@dataclass(frozen=True)
class Consistency:
    """One row of the paper's Tables 2 to 4."""

    cohort: str
    points: pd.DataFrame
    """`real, redrawn`: each patient's mean score."""
    r: Estimate
    p: float
    real: Performance
    redrawn: Performance


def cross_validated(
    real: LabelledTiles, folds: np.ndarray, drawn: np.ndarray, options: EvaluateOptions
) -> tuple[Predictions, Predictions]:
    """Classifiers learn from real tiles alone, and each scores its held-out patients' real and redrawn tiles."""
    twice = np.tile(np.arange(len(real)), 2)
    is_real = np.repeat([True, False], len(real))
    trainer = Trainer(
        options.backbone,
        join_tiles(real.tiles, drawn),
        real.labels.rows(twice),
        ClassifierSettings(layers=options.layers, augment=options.layers != "head"),
        options.device,
        groups=real.groups[twice],
        weights=options.weights,
    )
    scores = out_of_fold(trainer, folds[twice], options.seed, learned=is_real)
    of_real = Predictions.of_tiles(scores[is_real], real.labels, real.groups, folds + 1)
    return of_real, Predictions.of_tiles(scores[~is_real], real.labels, real.groups, folds + 1)


def applied(
    classifier: TileClassifier, real: GroupedTiles, labels: Labels, drawn: np.ndarray
) -> tuple[Predictions, Predictions]:
    no_folds = np.zeros(len(real), int)
    of_real = Predictions.of_tiles(classifier.score(real.tiles), labels, real.groups, no_folds)
    return of_real, Predictions.of_tiles(classifier.score(drawn), labels, real.groups, no_folds)


def compare(
    real: Predictions, redrawn: Predictions, cohorts: np.ndarray | None, seed: int
) -> tuple[list[Consistency], pd.DataFrame]:
    """A row for each cohort and score, and each patient's mean scores."""
    rows = [
        row
        for cohort, chosen in cohort_rows(cohorts, len(real.patients))
        for row in measure_consistency(cohort, real.rows(chosen), redrawn.rows(chosen), seed)
    ]
    scores = pd.concat([real.by_patient.add_suffix("_real"), redrawn.by_patient.add_suffix("_redrawn")], axis=1)
    return rows, scores.reset_index()


def measure_consistency(cohort: str, real: Predictions, redrawn: Predictions, seed: int = 0) -> list[Consistency]:
    """For each score of the same tiles, real and redrawn."""
    means = pd.concat({"real": real.by_patient, "redrawn": redrawn.by_patient}, axis=1)
    folds = pd.Series(real.folds).groupby(real.patients).first().to_numpy()
    sides = (leading(measure_patients_and_tiles(each, seed)) for each in (real, redrawn))
    results = []
    for one, other in zip(*sides, strict=True):
        points = means.xs(one.score, axis=1, level=1)
        r, p = correlation(points["redrawn"].to_numpy(), points["real"].to_numpy(), folds, cross_validated=False)
        results.append(Consistency(cohort, points, r, p, one, other))
    return results


def unseen_labels(labels: Labels, real: GroupedTiles, classifier: Path) -> tuple[Labels, list[str]]:
    """The labels without those of patients that the classifier was trained on, and what to say of that."""
    if np.isnan(labels.values).all():
        return labels, []
    learned = classifier_record(classifier)
    if not learned:
        return labels, [f"The classifier has no {PATIENTS_FILE} beside it, to show that these patients are new to it."]
    names = list(seen_among(learned, real.group_names))
    if not names:
        return labels, []
    notice = (
        f"The classifier was trained on {len(names):,} of these patients ({some_of(names, 3)}), so they are left out "
        "of its accuracy. To judge them, cross-validate with --target instead of --classifier."
    )
    return Labels(labels.targets, np.where(np.isin(real.groups, names)[:, None], np.nan, labels.values)), [notice]


def independence_notices(space: FeatureSpace, judge: TileClassifier, saved: TileClassifier | None) -> list[str]:
    notices = []
    if space.extractor in {each.spec.backbone for each in (judge, saved) if each}:
        notices.append(
            f"{space.extractor} judges the tiles here, and is also the extractor that the generator had to satisfy. "
            "The figures flatter it; choose another backbone."
        )
    if saved and saved.spec.tile_um and not np.isclose(saved.spec.tile_um, space.tile_um, rtol=0.1):
        notices.append(
            f"The classifier learned from tiles of {saved.spec.tile_um:g} µm, and the pack's are {space.tile_um:g} µm. "
            f"Train one with --tile-um {space.tile_um:g}."
        )
    return notices
